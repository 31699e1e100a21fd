package peer.latency;

import static org.apache.flink.api.common.typeinfo.Types.LONG;
import static org.apache.flink.api.common.typeinfo.Types.TUPLE;

import java.util.Arrays;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.datastream.DataStream;
import peer.Peer;

/** Counts records by key, and measures how long after it was due each reaches the sink. */
public final class Latency {
    private static final long UNMEASURED = Long.MIN_VALUE;
    private static final int BUCKET_MICROS = 50;

    public static void main(String[] args) {
        Peer peer = new Peer(args);
        // Flink's advice for low latency. The default is 100 ms.
        peer.env.setBufferTimeout(5);
        long keys = peer.number("keys");
        long unmeasured = peer.number("unmeasured");
        TypeInformation<Tuple2<Long, Long>> pair = TUPLE(LONG, LONG);
        Schedule numbers = new Schedule(peer.records(), keys, peer.number("rate"));
        DataStream<Tuple3<Long, Long, Long>> rows = peer.read(numbers, row -> {
                    long number = row.f0;
                    row.f0 = number < keys ? number : (number * 0x9E3779B97F4A7C15L >>> 33) % keys;
                    if (number < unmeasured) {
                        row.f1 = UNMEASURED;
                    }
                    return row;
                }, pair)
                .keyBy(row -> row.f0, LONG)
                .map(new Count());
        if (peer.flag("output").equals("discard")) {
            rows.sinkTo(new Latencies());
        } else {
            peer.sink(rows.map(row -> Tuple2.of(row.f0, row.f1), pair));
        }
        peer.run();
    }

    /** Turns a key and a due time into the key, its count and the due time. */
    private static final class Count extends RichMapFunction<Tuple2<Long, Long>, Tuple3<Long, Long, Long>> {
        private final Tuple3<Long, Long, Long> row = new Tuple3<>();
        private transient ValueState<Long> count;

        @Override
        public void open(OpenContext context) {
            count = getRuntimeContext().getState(new ValueStateDescriptor<>("counts", LONG));
        }

        @Override
        public Tuple3<Long, Long, Long> map(Tuple2<Long, Long> record) throws Exception {
            Long before = count.value();
            row.setFields(record.f0, before == null ? 1 : before + 1, record.f1);
            count.update(row.f1);
            return row;
        }
    }

    /** At the end it prints `late MICROSECONDS ROWS` for each bucket that has any, with the bucket's upper bound. */
    private static final class Latencies implements Sink<Tuple3<Long, Long, Long>> {
        @Override
        public SinkWriter<Tuple3<Long, Long, Long>> createWriter(WriterInitContext context) {
            return new SinkWriter<>() {
                private long[] buckets = new long[0];

                @Override
                public void write(Tuple3<Long, Long, Long> row, Context context) {
                    if (row.f2 != UNMEASURED) {
                        int bucket = (int) ((System.nanoTime() - row.f2) / 1000 / BUCKET_MICROS);
                        if (bucket >= buckets.length) {
                            buckets = Arrays.copyOf(buckets, 2 * bucket + 1);
                        }
                        buckets[bucket]++;
                    }
                }

                @Override
                public void flush(boolean endOfInput) {
                    for (int bucket = 0; endOfInput && bucket < buckets.length; bucket++) {
                        if (buckets[bucket] > 0) {
                            System.out.println("late " + (bucket + 1) * BUCKET_MICROS + " " + buckets[bucket]);
                        }
                    }
                }

                @Override
                public void close() {}
            };
        }
    }
}
