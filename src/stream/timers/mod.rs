//! The event-time and processing-time timers of process functions.

mod drain;
mod store;
mod timer;

pub use drain::{MAX_CHAIN_DEPTH, MAX_CHAIN_TIMER_COUNT};
pub use store::TimerStore;
pub use timer::{TimeDomain, Timer};
