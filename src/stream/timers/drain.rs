//! Limits the timers that are registered while an operator drains its timers at the end of the input.
//!
//! During the drain the watermark is `i64::MAX`, so every event-time timer is due, and a callback that registers
//! another timer would run forever. Each timer that is pending at the end of the input therefore starts a *chain*:
//! the timers that its callback registers, those that their callbacks register, and so on. Each chain is limited.
//!
//! A timer is exempt from the limits if it is later than the firing timer and not later than the input's maximum
//! timestamp, because a sequence of such timers terminates.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::timer::TimerKey;

/// The maximum number of non-exempt timers on any path through a chain.
pub const MAX_CHAIN_DEPTH: u32 = 16;
/// The maximum total number of non-exempt timers in a chain, which would grow exponentially if it branches.
pub const MAX_CHAIN_TIMER_COUNT: u32 = 100_000;

/// A timer's view of the chain that it belongs to.
#[derive(Clone, Default)]
struct TimerChain {
    /// The number of non-exempt timers on the path from the start of the chain to this timer.
    depth: u32,
    /// The number of non-exempt timers in the whole chain, shared by all of its timers.
    timer_count: Rc<Cell<u32>>,
}

/// Decides which newly registered timers still fire during the drain.
pub struct DrainLimit {
    /// The maximum timestamp of the input.
    max_timestamp: i64,
    /// The time of the timer that is firing.
    firing_time: i64,
    /// The chain of the timer that is firing.
    firing_chain: TimerChain,
    /// The chain of each queued timer that was registered during the drain.
    chains: BTreeMap<TimerKey, TimerChain>,
    rejected_count: u64,
}

impl DrainLimit {
    pub fn new(max_timestamp: i64) -> Self {
        Self {
            max_timestamp,
            firing_time: i64::MIN,
            firing_chain: TimerChain::default(),
            chains: BTreeMap::new(),
            rejected_count: 0,
        }
    }

    /// Records that the timer `timer_key` is firing, so that the timers which it registers join its chain.
    pub fn set_firing_timer(&mut self, timer_key: TimerKey) {
        self.firing_time = timer_key.time;
        self.firing_chain = self.chains.remove(&timer_key).unwrap_or_default();
    }

    /// Adds the timer `timer_key` to the chain of the firing timer. Returns `false` if that would exceed a limit.
    pub fn try_add_timer(&mut self, timer_key: TimerKey) -> bool {
        let mut chain = self.firing_chain.clone();
        let is_exempt = self.firing_time < timer_key.time && timer_key.time <= self.max_timestamp;
        if !is_exempt {
            if chain.depth == MAX_CHAIN_DEPTH || chain.timer_count.get() == MAX_CHAIN_TIMER_COUNT {
                self.rejected_count += 1;
                return false;
            }
            chain.depth += 1;
            chain.timer_count.update(|count| count + 1);
        }
        self.chains.insert(timer_key, chain);
        true
    }

    /// Returns the number of timers that [`try_add_timer`](Self::try_add_timer) has rejected.
    pub fn rejected_count(&self) -> u64 {
        self.rejected_count
    }
}
