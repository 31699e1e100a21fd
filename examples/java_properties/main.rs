//! Counts words, with its settings in the two `.properties` files that a Java job on Flink would have.
//!
//! ```sh
//! cargo run --example java_properties -- --config examples/java_properties
//! cargo run --example java_properties --features s3 -- --config examples/java_properties --profile prod config
//! ```
//!
//! The first runs from `localConfig.properties`. The second shows what `config.properties` means.

use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    /// The words to count.
    #[config(key = "source.path")]
    input: Input,
    /// Where the running counts go.
    #[config(key = "sink.path", default = "stdout")]
    output: Output,
    /// Shorter words are not counted.
    #[config(key = "word.minLength", default = 1, range = 1..)]
    shortest: usize,
}

#[stream_job(name = "java-word-count", interval = "30s")]
fn main(job: &Job, config: &Config) {
    job.source("lines", &config.input, Lines)
        .flat_map(|line, out| out.extend(line.split([',', ' ']).map(Text::from)))
        .filter(|word| word.chars().count() >= config.shortest)
        .key_by(|word| word.clone())
        .fold("counts", |count: &mut u64, _word| *count += 1)
        .sink("totals", &config.output, Csv);
}
