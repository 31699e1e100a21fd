//! Counts the words of a Kafka topic, with state in memory and a checkpoint on HDFS every 10 seconds.
//!
//! Stop it and start it again, and both the offsets and the counts go on. After a failure it restarts up to 10 times,
//! 2 seconds apart. `docs/kafka.md` shows how to try it on one machine.

use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    /// Lines of text.
    input: Input,
    /// Where the running counts go.
    #[config(default = "stdout")]
    output: Output,
}

#[stream_job(
    name = "kafka-word-count",
    backend = "fs",
    interval = "10s",
    restart = fixed_delay(attempts = 10, delay = "2s"),
    profiles = "examples/kafka_word_count.toml"
)]
fn main(job: &Job, config: &Config) {
    job.source("lines", &config.input, Lines)
        .flat_map(|line, out| out.extend(line.split_whitespace().map(Text::from)))
        .key_by(|word| word.clone())
        .fold("counts", |count: &mut u64, _word| *count += 1)
        .sink("totals", &config.output, Csv);
}
