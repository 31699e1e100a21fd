//! Runs the example jobs as child processes in temporary directories.
#![allow(dead_code, unused_imports, reason = "each test binary uses a subset of the helpers")]
#![allow(clippy::unwrap_used, reason = "a failure should panic")]

pub mod checkpoints;
mod examples;
pub mod monitored_job;
mod process;
mod sandbox;
mod wait;
mod word_count;

pub use process::{JobProcess, ProcessOutput, get_environment};
pub use sandbox::{Sandbox, list_files};
pub use wait::wait_until;
pub use word_count::{FILE_FLAGS, assert_running_counts, generate_text, run_word_count, start_following};

/// The state backends that this build supports.
pub const BACKENDS: &[&str] = if cfg!(feature = "rocksdb") { &["fs", "rocksdb"] } else { &["fs"] };

/// Returns `lines` in ascending order.
pub fn sort_lines(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = lines.into_iter().collect();
    lines.sort_unstable();
    lines
}

/// Splits `text` into owned lines.
pub fn split_lines(text: &str) -> Vec<String> {
    text.lines().map(str::to_owned).collect()
}
