//! The range of timestamps that windows and timers treat as real points in time.

/// The maximum distance of a timestamp from the Unix epoch. The rest of the `i64` range keeps window arithmetic from
/// overflowing.
pub const MAX_TIMESTAMP_MILLIS: i64 = 1 << 62;

/// Returns whether `timestamp` is a real point in time, as opposed to a sentinel such as `i64::MIN` or `i64::MAX`.
pub fn is_finite_timestamp(timestamp: i64) -> bool {
    (-MAX_TIMESTAMP_MILLIS..MAX_TIMESTAMP_MILLIS).contains(&timestamp)
}
