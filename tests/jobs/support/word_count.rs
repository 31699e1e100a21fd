//! Runs the word count, generates its input and checks its output.

use std::collections::HashMap;

use super::checkpoints::find_latest_checkpoint;
use super::process::JobProcess;
use super::sandbox::Sandbox;

/// The flags that make a job read `in` and write to `out` in its sandbox.
pub const FILE_FLAGS: [&str; 4] = ["--input", "in", "--output", "out"];

/// Starts a variant of the word count with `--follow`, and waits until it has committed its initial checkpoint.
pub fn start_following(sandbox: &Sandbox, example: &str, extra_arguments: &[&str]) -> JobProcess {
    let previous_checkpoint = find_latest_checkpoint(sandbox);
    let mut job = sandbox.start_job(example, &[&FILE_FLAGS[..], &["--follow"], extra_arguments].concat());
    job.wait_until("the job has started", |_| find_latest_checkpoint(sandbox) != previous_checkpoint);
    job
}

/// Runs the word count to the end of its input, asserts that it succeeds, and returns its log.
pub fn run_word_count(sandbox: &Sandbox, extra_arguments: &[&str]) -> String {
    sandbox.run_job("word_count", &[&FILE_FLAGS[..], extra_arguments].concat()).assert_exit(0, &["finished"]).log
}

/// Generates `line_count` lines of ten words each. Word frequencies are skewed, and word lengths vary.
pub fn generate_text(seed: u64, line_count: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut generate_word = move || {
        let rank = 5000f64.powf(rng.f64()) as usize;
        format!("{}{rank}", "w".repeat(rank % 29))
    };
    (0..line_count).map(|_| (0..10).map(|_| generate_word()).collect::<Vec<_>>().join(" ") + "\n").collect()
}

/// Asserts that `rows` contains each running count of each word in `input_text` exactly once, in any order.
#[track_caller]
pub fn assert_running_counts(input_text: &str, rows: &[String]) {
    let mut word_counts = HashMap::new();
    let mut row_occurrences = HashMap::new();
    for word in input_text.split_ascii_whitespace() {
        let count = word_counts.entry(word).and_modify(|count| *count += 1).or_insert(1);
        row_occurrences.insert(format!("{word},{count}"), 0);
    }
    for row in rows {
        *row_occurrences.get_mut(row).unwrap_or_else(|| panic!("unexpected row {row:?}")) += 1;
    }
    let mismatches: Vec<_> = row_occurrences.iter().filter(|(_, occurrence_count)| **occurrence_count != 1).collect();
    assert!(
        mismatches.is_empty(),
        "{} rows are missing or duplicated; the first, with their occurrence counts: {:?}",
        mismatches.len(),
        &mismatches[..mismatches.len().min(5)]
    );
}
