//! The types that identify a timer.

use std::ops::RangeInclusive;

use crate::state::KeyHash;

/// The notion of time that a timer uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeDomain {
    /// The timer fires when the watermark reaches its time.
    EventTime,
    /// The timer fires when the wall clock reaches its time.
    ProcessingTime,
}

/// The timer that is firing, as passed to the function of [`Process::on_timer`](crate::process::Process::on_timer).
#[doc(alias = "OnTimerContext")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timer {
    /// The time that the timer was registered for, in milliseconds since the Unix epoch.
    pub time: i64,
    /// Whether it is an event-time or a processing-time timer.
    #[doc(alias = "timeDomain")]
    pub domain: TimeDomain,
}

/// The sort key of a pending timer. Timers fire in ascending order of this key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerKey {
    pub time: i64,
    /// The hash of the record key that the timer belongs to.
    pub hash: KeyHash,
    /// Distinguishes record keys that have the same hash.
    pub collision_index: u32,
}

impl TimerKey {
    /// Returns the range of all timer keys with the given `time` and `hash`.
    #[inline]
    pub fn collision_range(time: i64, hash: KeyHash) -> RangeInclusive<Self> {
        Self { time, hash, collision_index: 0 }..=Self { time, hash, collision_index: u32::MAX }
    }
}
