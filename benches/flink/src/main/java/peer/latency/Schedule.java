package peer.latency;

import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource.NumberSequenceSplit;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * The numbers below `count`, each with the time at which it was due: the first `unpaced` at once, and the rest at `rate`
 * a second. Subtasks take turns. They need no splits, so the bookkeeping is borrowed from Flink's sequence source.
 */
record Schedule(long count, long unpaced, long rate)
        implements Source<Tuple2<Long, Long>, NumberSequenceSplit, Collection<NumberSequenceSplit>> {
    private static final NumberSequenceSource BOOKKEEPING = new NumberSequenceSource(0, 0);
    /** How often a reader that is ahead of its schedule looks again. */
    private static final Executor TICK = CompletableFuture.delayedExecutor(1, TimeUnit.MILLISECONDS, Runnable::run);

    private final class Reader implements SourceReader<Tuple2<Long, Long>, NumberSequenceSplit> {
        private final Tuple2<Long, Long> row = new Tuple2<>();
        private final double gap = 1e9 / rate;
        private final int step;
        private long next;
        private long origin;
        private long now;

        Reader(SourceReaderContext context) {
            next = context.getIndexOfSubtask();
            step = context.currentParallelism();
        }

        @Override
        public InputStatus pollNext(ReaderOutput<Tuple2<Long, Long>> out) {
            if (next >= count) {
                return InputStatus.END_OF_INPUT;
            }
            long due = 0;
            if (next >= unpaced) {
                if (origin == 0) {
                    origin = now = System.nanoTime();
                }
                due = origin + (long) ((next - unpaced) * gap);
                if (due > now && due > (now = System.nanoTime())) {
                    return InputStatus.NOTHING_AVAILABLE;
                }
            }
            row.setFields(next, due);
            out.collect(row);
            next += step;
            return InputStatus.MORE_AVAILABLE;
        }

        @Override
        public CompletableFuture<Void> isAvailable() {
            return CompletableFuture.runAsync(() -> {}, TICK);
        }

        @Override
        public List<NumberSequenceSplit> snapshotState(long checkpointId) {
            return List.of();
        }

        @Override
        public void start() {}

        @Override
        public void addSplits(List<NumberSequenceSplit> splits) {}

        @Override
        public void notifyNoMoreSplits() {}

        @Override
        public void close() {}
    }

    @Override
    public Boundedness getBoundedness() {
        return Boundedness.CONTINUOUS_UNBOUNDED;
    }

    @Override
    public SourceReader<Tuple2<Long, Long>, NumberSequenceSplit> createReader(SourceReaderContext context) {
        return new Reader(context);
    }

    @Override
    public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> createEnumerator(
            SplitEnumeratorContext<NumberSequenceSplit> context) {
        return restoreEnumerator(context, List.of());
    }

    @Override
    public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> restoreEnumerator(
            SplitEnumeratorContext<NumberSequenceSplit> context, Collection<NumberSequenceSplit> checkpoint) {
        return BOOKKEEPING.restoreEnumerator(context, checkpoint);
    }

    @Override
    public SimpleVersionedSerializer<NumberSequenceSplit> getSplitSerializer() {
        return BOOKKEEPING.getSplitSerializer();
    }

    @Override
    public SimpleVersionedSerializer<Collection<NumberSequenceSplit>> getEnumeratorCheckpointSerializer() {
        return BOOKKEEPING.getEnumeratorCheckpointSerializer();
    }
}
