//! The probabilities and magnitudes of the injected faults.

use super::types::{HOUR_MILLIS, Millis};

/// The number of requests per thousand that get each kind of fault. The default has no faults.
#[derive(Debug, Default, Clone, Copy)]
pub struct FaultRates {
    /// The request is delayed, while the other threads of its process continue.
    pub delay: u32,
    /// The whole process is paused.
    pub pause: u32,
    /// The process is killed. A write that it has sent may still take effect.
    pub crash: u32,
    /// The request fails and has no effect.
    pub error: u32,
    /// The request times out. A write still takes effect, immediately or much later.
    pub timeout: u32,
    /// The process's wall clock jumps forward or backward.
    pub clock_jump: u32,
}

impl FaultRates {
    /// Chooses a random mix of faults, because a fault that is always frequent hides the bugs that only others trigger.
    pub fn random() -> Self {
        let choose_rate = |base_rate: u32| [0, base_rate, base_rate, 4 * base_rate][fastrand::usize(..4)];
        Self {
            delay: choose_rate(20),
            pause: choose_rate(8),
            crash: choose_rate(4),
            error: choose_rate(12),
            timeout: choose_rate(16),
            clock_jump: choose_rate(4),
        }
    }

    /// Chooses the offset of a process's wall clock, in milliseconds.
    pub fn choose_clock_skew(self) -> i64 {
        let hour = HOUR_MILLIS as i64;
        if self.clock_jump == 0 { 0 } else { [0, -300, 300, -hour, hour][fastrand::usize(..5)] }
    }
}

/// Chooses a delay that ranges from the duration of a few requests to longer than every timeout.
pub fn choose_delay() -> Millis {
    fastrand::u64(..8 << fastrand::u32(..10))
}
