package peer;

import java.io.Serializable;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.functions.RichMapFunction;

/**
 * Converts the source's records, and times a steady stretch of the run. That leaves out start-up, JIT warm-up and
 * shutdown, and finds as many records waiting in network buffers at its end as at its start.
 */
final class Meter<T, R> extends RichMapFunction<T, R> {
    /**
     * The warm-up begins after `preload` of the `records`. It is cut short at half of the rest, and the window at 95%.
     */
    record Plan(long records, long preload, double warmUpSeconds, double windowSeconds) implements Serializable {}

    private record Mark(long records, long nanos, long cpuNanos) {
        static Mark now() {
            long cpuNanos = ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
            return new Mark(seen, System.nanoTime(), cpuNanos);
        }

        double age() {
            return (System.nanoTime() - nanos) / 1e9;
        }
    }

    // Static, because the embedded cluster runs every subtask in this JVM.
    /** As JSON: the share of the input that was timed, and the time that it took. */
    static final CompletableFuture<String> READING = new CompletableFuture<>();
    private static long seen;
    private static Mark first;
    private static Mark start;

    private final MapFunction<T, R> convert;
    private final Plan plan;
    private final long recordsPerReport;
    private int unreported;

    Meter(Plan plan, MapFunction<T, R> convert) {
        this.convert = convert;
        this.plan = plan;
        recordsPerReport = Math.max(1, Math.min(1024, (plan.records - plan.preload) / 1000));
    }

    @Override
    public R map(T record) throws Exception {
        if (++unreported == recordsPerReport) {
            report();
        }
        return convert.map(record);
    }

    private void report() {
        synchronized (Meter.class) {
            seen += unreported;
            unreported = 0;
            double progress = (seen - plan.preload) / (double) (plan.records - plan.preload);
            if (progress <= 0 || READING.isDone()) {
                return;
            }
            if (first == null) {
                first = Mark.now();
            } else if (start == null) {
                start = progress >= 0.5 || first.age() >= plan.warmUpSeconds ? Mark.now() : null;
            } else if (progress >= 0.95 || start.age() >= plan.windowSeconds) {
                Mark end = Mark.now();
                READING.complete(String.format(Locale.ROOT, "{\"share\": %.9e, \"seconds\": %f, \"cpu_seconds\": %f}",
                        (end.records - start.records) / (double) plan.records,
                        (end.nanos - start.nanos) / 1e9,
                        (end.cpuNanos - start.cpuNanos) / 1e9));
            }
        }
    }
}
