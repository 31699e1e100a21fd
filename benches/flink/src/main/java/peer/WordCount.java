package peer;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;

/** The running word count, from a folder. */
public final class WordCount {
    public static void main(String[] args) {
        Peer peer = new Peer(args);
        peer.sink(count(peer.readLines(line -> line, Types.STRING)));
        peer.run();
    }

    static DataStream<Tuple2<String, Long>> count(DataStream<String> lines) {
        return lines.flatMap(WordCount::split, Types.STRING)
                .keyBy(word -> word, Types.STRING)
                .map(new Count())
                .uid("counts");
    }

    /** By hand, since a regular expression is slower. */
    private static void split(String line, Collector<String> words) {
        int start = 0;
        for (int end = 0; end <= line.length(); end++) {
            if (end == line.length() || isSeparator(line.charAt(end))) {
                if (end > start) {
                    words.collect(line.substring(start, end));
                }
                start = end + 1;
            }
        }
    }

    private static boolean isSeparator(char c) {
        return c <= ',' && (c == ',' || c == ' ' || c == '\t' || c == '\n' || c == '\f' || c == '\r');
    }

    private static final class Count extends RichMapFunction<String, Tuple2<String, Long>> {
        private final Tuple2<String, Long> row = new Tuple2<>();
        private transient ValueState<Long> count;

        @Override
        public void open(OpenContext context) {
            count = getRuntimeContext().getState(new ValueStateDescriptor<>("counts", Types.LONG));
        }

        @Override
        public Tuple2<String, Long> map(String word) throws Exception {
            Long before = count.value();
            row.setFields(word, before == null ? 1 : before + 1);
            count.update(row.f1);
            return row;
        }
    }
}
