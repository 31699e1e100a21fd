//! The two-stacks algorithm, which aggregates each successive sliding window in amortized constant time.

use super::TimeWindow;
use super::time_ordered_map::TimeOrderedMap;

/// Caches partial merges of a sliding window's panes, which the next window can reuse.
pub struct TwoStacksAggregator<P> {
    /// The earlier panes of the window with their start times, the earliest on top. Each entry is the merge of its own
    /// pane and all later panes in this stack.
    front: Vec<(i64, P)>,
    /// The merge of the panes that follow those in `front`.
    back: Option<P>,
    /// The end of the previous window. A change to a pane before this time invalidates the cache.
    pub window_end: i64,
}

impl<P> Default for TwoStacksAggregator<P> {
    fn default() -> Self {
        Self { front: Vec::new(), back: None, window_end: i64::MIN }
    }
}

impl<P: Clone> TwoStacksAggregator<P> {
    /// Returns the merge of the `panes` in `window`, or `None` if there are none. `window` must be later than the
    /// window of the previous call.
    pub fn aggregate_window(
        &mut self,
        window: TimeWindow,
        panes: &TimeOrderedMap<P>,
        merge: impl Fn(&mut P, &P),
    ) -> Option<P> {
        while self.front.pop_if(|(start, _)| *start < window.start).is_some() {}
        if self.front.is_empty() {
            self.back = None;
            for (start, pane) in panes.range(window.start..window.end).rev() {
                let mut merged = pane.clone();
                if let Some((_, later)) = self.front.last() {
                    merge(&mut merged, later);
                }
                self.front.push((start, merged));
            }
        } else {
            self.back = merge_panes(self.back.take(), panes.range(self.window_end..window.end), &merge);
        }
        self.window_end = window.end;
        let (_, front) = self.front.last()?;
        let mut merged = front.clone();
        if let Some(back) = &self.back {
            merge(&mut merged, back);
        }
        Some(merged)
    }
}

/// Merges `panes`, in order, into `initial`. Returns `None` if both are empty.
pub fn merge_panes<'a, P: Clone + 'a>(
    initial: Option<P>,
    mut panes: impl Iterator<Item = (i64, &'a P)>,
    merge: impl Fn(&mut P, &P),
) -> Option<P> {
    let mut merged = initial.or_else(|| panes.next().map(|(_, pane)| pane.clone()))?;
    for (_, later) in panes {
        merge(&mut merged, later);
    }
    Some(merged)
}
