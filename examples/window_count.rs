//! Counts the events of each key in tumbling windows of event time.
//!
//! ```sh
//! echo '{"key": "a", "time": 1700000000000}' > events.jsonl
//! cargo run --example window_count -- --input events.jsonl --size 1min --delay 5s
//! ```

use std::time::Duration;

use serde::Deserialize;
use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    /// JSON Lines with a `key` and a `time` in milliseconds: a file, a folder, or kafka://brokers/topic.
    input: Input,
    /// Where the CSV rows of key, window start and count go.
    #[config(default = "stdout")]
    output: Output,
    /// The length of a window.
    #[config(default = "1min")]
    size: Duration,
    /// How far an event's time may lie before that of an event ahead of it.
    #[config(default = "0s")]
    delay: Duration,
}

#[derive(Deserialize)]
struct Event {
    key: Text,
    time: i64,
}

#[stream_job(name = "window-count", interval = "3s")]
fn main(job: &Job, config: &Config) {
    let watermarks = WatermarkStrategy::for_bounded_out_of_orderness(config.delay);
    job.source("events", &config.input, Json)
        .assign_timestamps_and_watermarks(|event: &Event| event.time, watermarks)
        .map(|event| event.key)
        .key_by(Text::clone)
        .window(TumblingEventTimeWindows::of(config.size))
        .aggregate("counts", Count)
        .map(|(key, window, count)| (key, window.start, count))
        .sink("rows", &config.output, Csv);
}
