//! Decides when each tick starts and what it does, which covers back-pressure, watermarks and the end of the input.
//!
//! A job has one [`TickScheduler`]. It has no threads and reads no clock, so tests can run it deterministically.
//! All times are milliseconds since the Unix epoch, and an event timestamp of `i64::MIN` means "none yet".

mod alignment;
mod high_water_marks;
mod source_status;
#[cfg(test)]
mod tests;
mod tick_scheduler;
mod timestamp_warnings;
mod watermark_tracker;
mod watermarks;

pub use tick_scheduler::{SchedulerRequests, TickScheduler};
