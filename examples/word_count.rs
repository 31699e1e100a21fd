//! Counts words, and writes a `word,count` row for each word read.
//!
//! ```sh
//! cargo run --release --example word_count
//! cargo run --release --example word_count -- --input books/ --output counts/
//! ```
//!
//! A second run goes on where the first ended, even if that was killed. `--fresh` starts over.

use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    /// A file, a folder, or kafka://brokers/topic.
    #[config(default = "examples/data/words.txt")]
    input: Input,
    /// Where the running counts go.
    #[config(default = "stdout")]
    output: Output,
}

#[stream_job(name = "word-count", interval = "3s")]
fn main(job: &Job, config: &Config) {
    job.source("lines", &config.input, Lines)
        .flat_map(|line, out| out.extend(line.words(b",")))
        .key_by(|word| word.clone())
        .fold("counts", |count: &mut u64, _word| *count += 1)
        .sink("totals", &config.output, Csv);
}
