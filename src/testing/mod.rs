//! Runs a job inside a `#[test]`, deterministically and without servers or sleeps.
//!
//! The operators, watermarks, state backends and checkpoints are the real ones. Sources and sinks are never opened: the
//! test feeds each source and reads each sink by its name.
//!
//! ```
//! use stream_job::testing::TestJob;
//!
//! let mut test = TestJob::new(|job| {
//!     job.test_source::<char>("letters")
//!         .key_by(|letter| *letter)
//!         .fold("counts", |count: &mut u64, _| *count += 1)
//!         .test_sink("totals");
//! })
//! .start();
//!
//! test.feed("letters", ['a']).checkpoint().feed("letters", ['a']);
//! test.crash();
//! assert_eq!(test.output::<(char, u64)>("totals"), [('a', 1)]);
//!
//! test.restore_with(|job| job.workers(3));
//! assert_eq!(test.output::<(char, u64)>("totals"), [('a', 1), ('a', 2)]);
//! assert_eq!(test.state("counts", 'a'), Some(2));
//! ```

mod executor;
mod harness;
mod input;
mod inspect;
mod null_connector;
mod output;
mod run;
mod test_job;

pub use harness::Harness;
#[cfg(test)]
pub(crate) use null_connector::NullConnector;
pub use test_job::TestJob;
