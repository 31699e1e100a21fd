package peer.nexmark;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;

/**
 * Flink's sequence source, with range i always going to subtask i. Flink would let a quick subtask take a second range,
 * which would turn its event time back.
 */
final class EventNumbers extends NumberSequenceSource {
    EventNumbers(long events) {
        super(0, events - 1);
    }

    /** Interleaves the subtasks' ranges, so that they move through event time side by side. */
    static long interleave(long number, long events, int subtasks) {
        long each = events / subtasks;
        return number % each * subtasks + number / each;
    }

    @Override
    public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> createEnumerator(
            SplitEnumeratorContext<NumberSequenceSplit> context) {
        int subtasks = context.currentParallelism();
        long each = (getTo() + 1) / subtasks;
        List<NumberSequenceSplit> ranges = new ArrayList<>();
        for (int i = 0; i < subtasks; i++) {
            ranges.add(new NumberSequenceSplit(String.valueOf(i), i * each, (i + 1) * each - 1));
        }
        return restoreEnumerator(context, ranges);
    }

    @Override
    public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> restoreEnumerator(
            SplitEnumeratorContext<NumberSequenceSplit> context, Collection<NumberSequenceSplit> checkpoint) {
        List<NumberSequenceSplit> unassigned = new ArrayList<>(checkpoint);
        return new SplitEnumerator<>() {
            @Override
            public void handleSplitRequest(int subtask, String host) {
                unassigned.stream()
                        .filter(range -> range.splitId().equals(String.valueOf(subtask)))
                        .findAny()
                        .ifPresentOrElse(
                                range -> {
                                    unassigned.remove(range);
                                    context.assignSplit(range, subtask);
                                },
                                () -> context.signalNoMoreSplits(subtask));
            }

            @Override
            public void addSplitsBack(List<NumberSequenceSplit> ranges, int subtask) {
                unassigned.addAll(ranges);
            }

            @Override
            public Collection<NumberSequenceSplit> snapshotState(long checkpointId) {
                return new ArrayList<>(unassigned);
            }

            @Override
            public void start() {}

            @Override
            public void addReader(int subtask) {}

            @Override
            public void close() {}
        };
    }
}
