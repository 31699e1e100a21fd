//! Files events by the day on which they happened, in folders such as `date=2024-01-31/`.
//!
//! ```sh
//! cargo run --example archive -- --output archive/
//! ```

use serde::{Deserialize, Serialize};
use stream_job::connectors::Arrange;
use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    /// JSON Lines with a `time` in milliseconds, a `user` and a `page`.
    #[config(default = "examples/data/visits.jsonl")]
    input: Input,
    /// The folder of the archive.
    output: Output,
}

#[derive(Serialize, Deserialize)]
struct Visit {
    time: i64,
    user: Text,
    page: Text,
}

#[stream_job(name = "archive", interval = "3s")]
fn main(job: &Job, config: &Config) {
    // A file grows over many checkpoints, so a short interval does not mean many small files.
    let format = Csv.with_header().partitioned_by_date().rolling("128mb", "15min");
    job.source("visits", &config.input, Json)
        .assign_timestamps_and_watermarks(|visit: &Visit| visit.time, WatermarkStrategy::for_monotonous_timestamps())
        .sink("archive", &config.output, format);
}
