//! Reports each sensor's highest reading so far, with a full RocksDB checkpoint on OBS every 40 seconds.
//!
//! RocksDB's own log is held to three files of 64 MB.
//!
//! ```sh
//! cargo run --features full --example obs_checkpoint
//! ```
//!
//! `docs/kafka.md` shows how to try the `prod` profile on one machine.

use serde::{Deserialize, Serialize};
use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    /// Rows of `sensor,value`: a file, a folder, or kafka://brokers/topic.
    #[config(default = "examples/data/readings.csv")]
    input: Input,
    /// Where the highest readings go.
    #[config(default = "stdout")]
    output: Output,
}

#[derive(Clone, Serialize, Deserialize)]
struct Reading {
    sensor: Text,
    value: f64,
}

#[stream_job(
    name = "obs-checkpoint",
    backend = "rocksdb",
    interval = "40s",
    incremental = false,
    rocksdb(log_size = "64mb", log_count = 3),
    profiles = "examples/obs_checkpoint.toml"
)]
fn main(job: &Job, config: &Config) {
    job.source("readings", &config.input, Csv)
        .key_by(|reading: &Reading| reading.sensor.clone())
        .reduce("highest", |highest, reading| if reading.value > highest.value { reading } else { highest })
        .sink("peaks", &config.output, Json);
}
