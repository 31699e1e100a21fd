import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.flink.api.common.typeinfo.Types.LONG;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.api.common.eventtime.BoundedOutOfOrdernessWatermarks;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Runs the cases of oracle/mod.rs side by side in one job. Each line of input is a case: its query, a delay or `-`, and
 * its steps, with semicolons between. Each result is printed after its case, the watermark before it and its timestamp.
 */
public final class Oracle {
    /** The watermark that has come out of each case's query. */
    private static final Map<Integer, Long> REACHED = new ConcurrentHashMap<>();

    public static final class Event {
        public boolean isLeft;
        public long key;
        public long time;
        public long value;
    }

    public static void main(String[] args) throws InterruptedException {
        Embedded.main(() -> {
            Configuration settings = Embedded.onLoopback(new Configuration());
            settings.setString("taskmanager.memory.network.min", "256m");
            settings.setString("taskmanager.memory.network.max", "256m");
            settings.setString("taskmanager.memory.segment-size", "4kb");
            StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(1, settings);
            env.setBufferTimeout(0);
            List<String> cases = new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().toList();
            for (int index = 0; index < cases.size(); index++) {
                add(env, index, cases.get(index).split(";"));
            }
            return env.execute();
        });
    }

    private static void add(StreamExecutionEnvironment env, int index, String[] parts) {
        List<String> steps = new ArrayList<>(Arrays.asList(parts).subList(2, parts.length));
        DataStream<Event> events =
                env.fromData(steps).transform("steps", TypeInformation.of(Event.class), new Steps(index));
        if (!parts[1].equals("-")) {
            Duration delay = Duration.ofMillis(Long.parseLong(parts[1]));
            events = events.assignTimestampsAndWatermarks(
                    WatermarkStrategy.<Event>forGenerator(context -> new AfterEachEvent(delay))
                            .withTimestampAssigner((event, previous) -> event.time));
        }
        List<DataStream<String>> outputs = Queries.build(parts[0].split(" "), events);
        for (int output = 0; output < outputs.size(); output++) {
            outputs.get(output).transform("print", LONG, new Print(index, output == 0)).sinkTo(new DiscardingSink<>());
        }
    }

    /** Flink's own rule, asked after every event and not five times a second. */
    private static final class AfterEachEvent extends BoundedOutOfOrdernessWatermarks<Event> {
        AfterEachEvent(Duration delay) {
            super(delay);
        }

        @Override
        public void onEvent(Event event, long time, WatermarkOutput output) {
            super.onEvent(event, time, output);
            onPeriodicEmit(output);
        }
    }

    /** Turns `L key time value`, `R key time value` and `W time` into records and watermarks. */
    private static final class Steps extends AbstractStreamOperator<Event>
            implements OneInputStreamOperator<String, Event> {
        private final int index;

        Steps(int index) {
            this.index = index;
        }

        @Override
        public void processElement(StreamRecord<String> step) throws InterruptedException {
            String[] words = step.getValue().split(" ");
            if (words[0].equals("W")) {
                long watermark = Long.parseLong(words[1]);
                output.emitWatermark(new Watermark(watermark));
                // Otherwise one input of a join could bring its next record before the other has brought the watermark.
                synchronized (REACHED) {
                    while (REACHED.getOrDefault(index, Long.MIN_VALUE) < watermark) {
                        REACHED.wait();
                    }
                }
                return;
            }
            Event event = new Event();
            event.isLeft = words[0].equals("L");
            event.key = Long.parseLong(words[1]);
            event.time = Long.parseLong(words[2]);
            event.value = Long.parseLong(words[3]);
            output.collect(new StreamRecord<>(event, event.time));
        }
    }

    private static final class Print extends AbstractStreamOperator<Long>
            implements OneInputStreamOperator<String, Long> {
        private final int index;
        private final boolean reports;
        private long watermark = Long.MIN_VALUE;

        Print(int index, boolean reports) {
            this.index = index;
            this.reports = reports;
        }

        @Override
        public void processElement(StreamRecord<String> row) {
            System.out.println(index + " " + watermark + " " + row.getTimestamp() + " " + row.getValue());
        }

        @Override
        public void processWatermark(Watermark mark) {
            watermark = mark.getTimestamp();
            if (reports) {
                synchronized (REACHED) {
                    REACHED.put(index, watermark);
                    REACHED.notifyAll();
                }
            }
        }
    }
}
