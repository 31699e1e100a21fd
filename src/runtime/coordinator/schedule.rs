//! Decides when checkpoints start and expire, and counts consecutive failures. The caller passes in the current time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use checkpoint_core::CheckpointPolicy;

/// The timing of one attempt's checkpoints.
///
/// Times are offsets from `origin`, so that adding an arbitrarily long setting saturates instead of overflowing.
pub struct CheckpointSchedule {
    policy: CheckpointPolicy,
    origin: Instant,
    last_start_offset: Duration,
    last_end_offset: Duration,
    last_number: u64,
    /// The start offset of each checkpoint in progress, by checkpoint number.
    in_progress: BTreeMap<u64, Duration>,
    consecutive_failure_count: u32,
}

impl CheckpointSchedule {
    /// Creates the schedule of an attempt that has committed its checkpoint 0 at `now`.
    pub fn new(policy: CheckpointPolicy, now: Instant) -> Self {
        Self {
            policy,
            origin: now,
            last_start_offset: Duration::ZERO,
            last_end_offset: Duration::ZERO,
            last_number: 0,
            in_progress: BTreeMap::new(),
            consecutive_failure_count: 0,
        }
    }

    /// Returns the time until the next checkpoint is due, or `None` if a checkpoint in progress must end first.
    pub fn time_until_next(&self, now: Instant) -> Option<Duration> {
        let policy = &self.policy;
        // Full checkpoints share no files, so a second one would only slow down the first.
        let max_concurrent = if policy.min_pause.is_zero() && policy.incremental { policy.max_concurrent } else { 1 };
        if self.in_progress.len() >= max_concurrent {
            return None;
        }
        let interval_end = self.last_start_offset.saturating_add(policy.interval);
        let pause_end = self.last_end_offset.saturating_add(policy.min_pause);
        Some(interval_end.max(pause_end).saturating_sub(now - self.origin))
    }

    /// Replaces the configured interval with `interval`, and removes the minimum pause.
    pub fn override_interval(&mut self, interval: Duration) {
        self.policy.interval = interval;
        self.policy.min_pause = Duration::ZERO;
    }

    /// Records the start of a checkpoint, and returns its number.
    pub fn record_start(&mut self, now: Instant) -> u64 {
        self.last_number += 1;
        self.last_start_offset = now - self.origin;
        self.in_progress.insert(self.last_number, self.last_start_offset);
        self.last_number
    }

    /// Returns whether the checkpoint that ended last has failed.
    pub fn is_failing(&self) -> bool {
        self.consecutive_failure_count > 0
    }

    pub fn is_in_progress(&self, number: u64) -> bool {
        self.in_progress.contains_key(&number)
    }

    /// Returns the number of the oldest checkpoint in progress, if it has reached the timeout.
    pub fn find_expired(&self, now: Instant) -> Option<u64> {
        let (number, start_offset) = self.in_progress.first_key_value()?;
        (now - self.origin >= start_offset.saturating_add(self.policy.timeout)).then_some(*number)
    }

    /// Ends checkpoint `number` and all earlier ones. Returns its duration, or `None` if it had already expired.
    pub fn record_success(&mut self, number: u64, now: Instant) -> Option<Duration> {
        self.consecutive_failure_count = 0;
        self.last_end_offset = now - self.origin;
        let start_offset = self.in_progress.get(&number).copied();
        self.in_progress = self.in_progress.split_off(&(number + 1));
        start_offset.map(|start_offset| self.last_end_offset - start_offset)
    }

    /// Ends checkpoint `number`. Returns the count of consecutive failures, or `None` if it had already ended.
    pub fn record_failure(&mut self, number: u64, now: Instant) -> Option<u32> {
        self.in_progress.remove(&number)?;
        self.consecutive_failure_count = self.consecutive_failure_count.saturating_add(1);
        self.last_end_offset = now - self.origin;
        Some(self.consecutive_failure_count)
    }
}

#[cfg(test)]
mod tests {
    use checkpoint_core::JobSettings;

    use super::*;

    /// Returns a schedule with an interval of 10 s and a timeout of 30 s, and a function that converts seconds since
    /// its creation to an `Instant`.
    fn create_schedule(max_concurrent: usize, min_pause_seconds: u64) -> (CheckpointSchedule, impl Fn(u64) -> Instant) {
        let policy = CheckpointPolicy {
            interval: Duration::from_secs(10),
            timeout: Duration::from_secs(30),
            min_pause: Duration::from_secs(min_pause_seconds),
            max_concurrent,
            ..JobSettings::for_test("t", "t").checkpoints
        };
        let origin = Instant::now();
        (CheckpointSchedule::new(policy, origin), move |seconds| origin + Duration::from_secs(seconds))
    }

    #[test]
    fn overlaps_checkpoints_up_to_max_concurrent() {
        let (mut schedule, at_second) = create_schedule(2, 0);
        assert_eq!(schedule.time_until_next(at_second(4)), Some(Duration::from_secs(6)));
        schedule.record_start(at_second(10));
        assert_eq!(schedule.time_until_next(at_second(20)), Some(Duration::ZERO));
        schedule.record_start(at_second(20));
        assert_eq!(schedule.time_until_next(at_second(30)), None);
        assert_eq!(schedule.record_success(1, at_second(31)), Some(Duration::from_secs(21)));
        assert_eq!(schedule.time_until_next(at_second(31)), Some(Duration::ZERO));
    }

    #[test]
    fn measures_min_pause_from_end_of_checkpoint() {
        let (mut schedule, at_second) = create_schedule(10, 5);
        schedule.record_start(at_second(10));
        assert_eq!(schedule.time_until_next(at_second(20)), None);
        schedule.record_success(1, at_second(22));
        assert_eq!(schedule.time_until_next(at_second(22)), Some(Duration::from_secs(5)));
    }

    #[test]
    fn counts_each_failure_once_until_next_success() {
        let (mut schedule, at_second) = create_schedule(10, 0);
        let numbers = [10, 20, 30, 40].map(|second| schedule.record_start(at_second(second)));
        assert_eq!(schedule.find_expired(at_second(39)), None);
        assert_eq!(schedule.find_expired(at_second(40)), Some(numbers[0]));
        assert_eq!([1, 1, 2].map(|number| schedule.record_failure(number, at_second(50))), [Some(1), None, Some(2)]);
        schedule.record_success(3, at_second(51));
        assert_eq!(schedule.record_failure(4, at_second(52)), Some(1));
    }
}
