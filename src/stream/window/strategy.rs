//! The interface between the window operators and the kinds of windows.

use std::ops::Range;

use super::TimeWindow;
use super::pane_store::{CurrentKey, PaneStore};
use crate::error::Result;
use crate::state::Data;

/// The timer time of a key that has no timer.
pub const NO_TIMER: i64 = i64::MAX;

/// The time thresholds that determine whether a window is open, has fired, has expired or was drained.
#[derive(Clone, Copy)]
pub struct TimeProgress {
    /// A window has fired if its maximum timestamp is at or before the watermark.
    pub watermark: i64,
    /// How long a window is retained after it has fired.
    pub allowed_lateness_millis: i64,
    /// An earlier run drained each window that starts at or before this time, at the end of its input.
    pub drained_until: i64,
    /// Whether the job reads the late stream. If it does not, a record for a drained window fails the job.
    pub has_late_output: bool,
}

impl TimeProgress {
    /// Creates the progress of an operator that has not received a watermark.
    pub fn new(allowed_lateness_millis: i64) -> Self {
        Self { watermark: i64::MIN, allowed_lateness_millis, drained_until: i64::MIN, has_late_output: false }
    }
}

/// Receives the key, the bounds and the value `V` of a window that fires.
pub type FireCallback<'a, K, V> = dyn FnMut(&K, TimeWindow, V) -> Result<()> + 'a;

/// The context in which a [`WindowStrategy`] processes one key.
pub struct WindowContext<'a, K, T, P: PaneStore<K, T>> {
    pub key: CurrentKey<'a, K>,
    pub progress: &'a TimeProgress,
    pub pane_store: &'a mut P,
    pub on_fire: &'a mut FireCallback<'a, K, P::Output>,
}

impl<K, T, P: PaneStore<K, T>> WindowContext<'_, K, T, P> {
    /// Evaluates `pane` and emits it as the result of `window`. See [`PaneStore::evaluate_pane`] for `is_last_use`.
    pub fn fire_window(&mut self, window: TimeWindow, pane: P::Pane, is_last_use: bool) -> Result<()> {
        let value = self.pane_store.evaluate_pane(self.key, pane, is_last_use)?;
        let (_, key) = self.key;
        (self.on_fire)(key, window, value)
    }
}

/// The result of [`WindowStrategy::add_record`].
pub enum AssignOutcome<T> {
    /// The record was added. The key needs a timer at or before `timer_time`.
    Added { timer_time: i64 },
    /// The record was dropped, because it is in the gap between two sliding windows.
    InGap,
    /// All windows of the record have expired.
    Late(T),
    /// The record belongs to this window, which an earlier run drained at the end of its input.
    Drained(TimeWindow, T),
}

/// Assigns records to windows and fires those windows. It combines the roles of Flink's `WindowAssigner` and `Trigger`.
pub trait WindowStrategy<K, T, P: PaneStore<K, T>>: Clone + Send + Sync + 'static {
    /// The state of all windows of one key.
    type Windows: Data + Default;

    /// Adds `record` to its windows. Those that have fired and are within the allowed lateness fire again.
    fn add_record(
        &mut self,
        windows: &mut Self::Windows,
        context: &mut WindowContext<'_, K, T, P>,
        timestamp: i64,
        record: T,
    ) -> Result<AssignOutcome<T>>;

    /// Fires and releases the windows that are due at exactly `time`. Returns the time of the key's next timer, or
    /// [`NO_TIMER`] if the key has no windows left.
    fn on_timer(&self, windows: &mut Self::Windows, context: &mut WindowContext<'_, K, T, P>, time: i64)
    -> Result<i64>;

    /// Returns the record timestamps that would belong to a window within `span`, or `None` if `drained_until` already
    /// covers all of those windows.
    fn find_affected_timestamps(&self, span: TimeWindow, drained_until: i64) -> Option<Range<i64>>;
}
