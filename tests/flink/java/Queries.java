import static java.time.Duration.ofMillis;
import static org.apache.flink.api.common.typeinfo.Types.LONG;
import static org.apache.flink.api.common.typeinfo.Types.STRING;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.StreamSupport;
import org.apache.flink.api.common.functions.CoGroupFunction;
import org.apache.flink.api.common.functions.JoinFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.GlobalWindow;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/** The twins of oracle/queries.rs. A query's first stream has its results, and any others its late records. */
final class Queries {
    private static final KeySelector<Oracle.Event, Long> KEY = event -> event.key;
    private static final OutputTag<Oracle.Event> LATE = new OutputTag<>("late", TypeInformation.of(Oracle.Event.class));
    private static final OutputTag<Oracle.Event> LATE_RIGHT = new OutputTag<>("late right", LATE.getTypeInfo());

    static List<DataStream<String>> build(String[] words, DataStream<Oracle.Event> events) {
        long[] numbers = Arrays.stream(words).skip(1).mapToLong(Long::parseLong).toArray();
        return switch (words[0]) {
            case "window" -> window(events, numbers);
            case "count" -> count(events, numbers[0], numbers[1]);
            case "join" -> join(events, numbers);
            case "co_group" -> coGroup(events, numbers);
            case "interval_join" -> intervalJoin(events, numbers);
            case "timers" -> List.of(events.keyBy(KEY, LONG).process(new Timers(), STRING));
            default -> throw new IllegalArgumentException("no query " + words[0]);
        };
    }

    /** The numbers are a size, a slide that is 0 for sessions, an offset and the allowed lateness. */
    private static WindowAssigner<Object, TimeWindow> assigner(long[] numbers) {
        long size = numbers[0], slide = numbers[1], offset = numbers[2];
        if (slide == 0) {
            return EventTimeSessionWindows.withGap(ofMillis(size));
        }
        return size == slide
                ? TumblingEventTimeWindows.of(ofMillis(size), ofMillis(offset))
                : SlidingEventTimeWindows.of(ofMillis(size), ofMillis(slide), ofMillis(offset));
    }

    private static List<DataStream<String>> window(DataStream<Oracle.Event> events, long[] numbers) {
        WindowFunction<Oracle.Event, String, Long, TimeWindow> row = (key, window, all, out) ->
                out.collect(key + " " + window.getStart() + ".." + window.getEnd() + " " + values(all));
        SingleOutputStreamOperator<String> rows = events.keyBy(KEY, LONG)
                .window(assigner(numbers))
                .allowedLateness(ofMillis(numbers[3]))
                .sideOutputLateData(LATE)
                .apply(row, STRING);
        return List.of(rows, late(rows, LATE));
    }

    private static List<DataStream<String>> count(DataStream<Oracle.Event> events, long size, long slide) {
        WindowFunction<Oracle.Event, String, Long, GlobalWindow> row =
                (key, window, all, out) -> out.collect(key + " " + values(all));
        KeyedStream<Oracle.Event, Long> keyed = events.keyBy(KEY, LONG);
        return List.of((size == slide ? keyed.countWindow(size) : keyed.countWindow(size, slide)).apply(row, STRING));
    }

    private static List<DataStream<String>> join(DataStream<Oracle.Event> events, long[] numbers) {
        JoinFunction<Oracle.Event, Oracle.Event, String> row = (left, right) -> left.value + " " + right.value;
        return List.of(side(events, true).join(side(events, false))
                .where(KEY, LONG).equalTo(KEY, LONG).window(assigner(numbers)).apply(row, STRING));
    }

    private static List<DataStream<String>> coGroup(DataStream<Oracle.Event> events, long[] numbers) {
        CoGroupFunction<Oracle.Event, Oracle.Event, String> row =
                (left, right, out) -> out.collect(values(left) + " " + values(right));
        return List.of(side(events, true).coGroup(side(events, false))
                .where(KEY, LONG).equalTo(KEY, LONG).window(assigner(numbers)).apply(row, STRING));
    }

    /** The numbers are the two bounds, and 1 if they are exclusive. */
    private static List<DataStream<String>> intervalJoin(DataStream<Oracle.Event> events, long[] numbers) {
        KeyedStream.IntervalJoined<Oracle.Event, Oracle.Event, Long> joined = side(events, true).keyBy(KEY, LONG)
                .intervalJoin(side(events, false).keyBy(KEY, LONG))
                .between(ofMillis(numbers[0]), ofMillis(numbers[1]))
                .sideOutputLeftLateData(LATE)
                .sideOutputRightLateData(LATE_RIGHT);
        if (numbers[2] == 1) {
            joined = joined.lowerBoundExclusive().upperBoundExclusive();
        }
        SingleOutputStreamOperator<String> rows = joined.process(new Pair(), STRING);
        return List.of(rows, late(rows, LATE), late(rows, LATE_RIGHT));
    }

    private static DataStream<Oracle.Event> side(DataStream<Oracle.Event> events, boolean isLeft) {
        return events.filter(event -> event.isLeft == isLeft);
    }

    private static DataStream<String> late(SingleOutputStreamOperator<String> rows, OutputTag<Oracle.Event> tag) {
        return rows.getSideOutput(tag).map(event -> "late " + event.value, STRING);
    }

    private static List<Long> values(Iterable<Oracle.Event> events) {
        return StreamSupport.stream(events.spliterator(), false).map(event -> event.value).sorted().toList();
    }

    private static final class Pair extends ProcessJoinFunction<Oracle.Event, Oracle.Event, String> {
        @Override
        public void processElement(Oracle.Event left, Oracle.Event right, Context context, Collector<String> out) {
            out.collect(left.value + " " + right.value);
        }
    }

    /** Sets timers in the past and the future, twice over, deletes some, and sets more when they fire. */
    private static final class Timers extends KeyedProcessFunction<Long, Oracle.Event, String> {
        private transient ValueState<Long> last;
        private transient ListState<Long> seen;
        private transient MapState<Long, Long> remainders;

        @Override
        public void open(OpenContext context) {
            last = getRuntimeContext().getState(new ValueStateDescriptor<>("last", LONG));
            seen = getRuntimeContext().getListState(new ListStateDescriptor<>("seen", LONG));
            remainders = getRuntimeContext().getMapState(new MapStateDescriptor<>("remainders", LONG, LONG));
        }

        @Override
        public void processElement(Oracle.Event event, Context context, Collector<String> out) throws Exception {
            if (event.value % 3 == 0 && last.value() != null) {
                context.timerService().deleteEventTimeTimer(last.value());
            }
            last.update(event.time + event.value % 7);
            context.timerService().registerEventTimeTimer(last.value());
            seen.add(event.value);
            remainders.put(event.value % 4, event.value);
            out.collect("record " + event.value + " " + context.timerService().currentWatermark());
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<String> out) throws Exception {
            List<Long> list = new ArrayList<>();
            seen.get().forEach(list::add);
            TreeMap<Long, Long> map = new TreeMap<>();
            remainders.entries().forEach(entry -> map.put(entry.getKey(), entry.getValue()));
            long watermark = context.timerService().currentWatermark();
            out.collect("timer " + context.getCurrentKey() + " " + watermark + " " + list + " " + map.values());
            seen.clear();
            remainders.remove(Math.floorMod(time, 4L));
            if (time % 5 == 0) {
                context.timerService().registerEventTimeTimer(time + (time % 2 == 0 ? 3 : -2));
            }
        }
    }
}
