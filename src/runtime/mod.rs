//! Runs a job: its workers, its checkpoints and its restarts.
//!
//! [`run_job`] is the entry point. `docs/architecture.md` lists the modules in the order of their imports.

mod attempt;
mod cluster;
mod context;
pub mod coordinator;
mod event_queue;
mod follower;
mod job_runner;
mod messages;
pub mod metrics;
pub mod panics;
pub mod recovery;
mod restart_loop;
pub mod scheduler;
mod signals;
mod summary;
mod worker;
mod worker_control;

pub use attempt::{build_initial_manifest, create_attempt_context};
pub use context::{AttemptContext, JobContext, RunOptions, open_checkpoint_storage};
pub use event_queue::EventSender;
#[cfg(test)]
pub use event_queue::THREAD_STACK_BYTES;
pub use job_runner::run_job;
#[cfg(test)]
pub use messages::CoordinatorEvent;
pub use recovery::upgrade::SchemaFile;
