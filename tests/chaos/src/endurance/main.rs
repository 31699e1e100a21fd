//! The workloads of `scripts/soak`.

mod numbers;
mod slow_sink;

use std::time::Duration;

use serde::Deserialize;
use stream_job::prelude::*;

use numbers::NumberSource;
use slow_sink::SlowSink;

/// How long `churn` retains the state of a key.
const STATE_TTL: Duration = Duration::from_secs(10);
/// The source rate of each worker in `churn`.
const RECORDS_PER_SECOND: u64 = 2000;
const CHURN_ROW_BYTES: usize = 200;
/// Half of the rate that two workers produce, so the sink causes back-pressure.
const SINK_BYTES_PER_SECOND: u64 = RECORDS_PER_SECOND * CHURN_ROW_BYTES as u64;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Workload {
    Churn,
    #[serde(rename = "hoard")]
    LargeState,
    Count,
}

#[derive(JobConfig)]
struct Config {
    /// The workload: `churn` (short-lived keys), `hoard` (large state) or `count` (windowed counts).
    work: Workload,
    /// The output for the counts of `churn` and `count`.
    #[config(default = "stdout")]
    output: Output,
    /// For `count`: rows of a timestamp and a key.
    input: Option<Input>,
    /// For `hoard`: the key count. It must be a multiple of the worker count, so that one split writes and reads a key.
    #[config(default = "0")]
    keys: u64,
    /// For `hoard`: the size of each value.
    #[config(default = "8")]
    value_bytes: usize,
    /// For `hoard`: the number of reads after all keys are written.
    #[config(default = "0")]
    reads: u64,
}

#[stream_job(name = "endurance")]
fn main(job: &Job, config: &Config) -> Result<(), &'static str> {
    match config.work {
        Workload::Churn => build_churn_job(job, &config.output),
        Workload::LargeState => build_large_state_job(job, config),
        Workload::Count => {
            build_count_job(job, config.input.as_ref().ok_or("`count` needs an `input`")?, &config.output)
        }
    }
    Ok(())
}

/// Generates new keys indefinitely. TTLs, timers and session windows must each delete their state for a key.
fn build_churn_job(job: &Job, output: &Output) {
    let get_timestamp = |number: &u64| (number * 1000 / RECORDS_PER_SECOND) as i64;
    let numbers = job
        .add_source("numbers", NumberSource { end: u64::MAX, max_per_second: Some(RECORDS_PER_SECOND) })
        .assign_timestamps_and_watermarks(get_timestamp, WatermarkStrategy::for_monotonous_timestamps());

    let mut visits = numbers.key_by(|number| number / 4).process("visits");
    let last_value = visits.value_state_with_ttl::<String>("last", STATE_TTL);
    let seen_numbers = visits.map_state_with_ttl::<u64, u64>("seen", STATE_TTL);
    let pending_numbers = visits.list_state::<u64>("pending");
    let (rows, numbers) = visits
        .on_timer(move |_timer, ctx, _out| pending_numbers.clear(ctx))
        .process_element(move |number, ctx, out| {
            last_value.update(ctx, generate_random_string(number, 100));
            seen_numbers.put(ctx, number, number);
            pending_numbers.add(ctx, number);
            ctx.register_processing_time_timer(ctx.current_processing_time() + STATE_TTL.as_millis() as i64);
            out.push(number);
        })
        .fork();
    rows.map(|number| generate_random_string(number, CHURN_ROW_BYTES))
        .add_sink("slow", SlowSink { bytes_per_second: SINK_BYTES_PER_SECOND });
    numbers
        .key_by(|number| number / 16)
        .window(EventTimeSessionWindows::with_gap(STATE_TTL))
        .aggregate("sessions", Count)
        .map(|(_, _, count)| count)
        .window_all(TumblingEventTimeWindows::of(STATE_TTL))
        .fold("totals", |total: &mut u64, count| *total += count)
        .map(|((), window, total)| (window.start, total))
        .sink("counts", output, Csv);
}

/// Writes a value for every key, then reads values back. Fails if a value differs from the one that was written.
fn build_large_state_job(job: &Job, config: &Config) {
    let Config { keys: key_count, value_bytes, reads: read_count, .. } = *config;
    let numbers = job.add_source("numbers", NumberSource { end: key_count + read_count, max_per_second: None });
    let mut process = numbers.key_by(move |number| number % key_count).process("values");
    let values = process.value_state::<String>("value");
    process
        .try_process_element(move |number, ctx, out: &mut Emitter<u64>| {
            let key = number % key_count;
            let value = generate_random_string(key, value_bytes);
            if number < key_count {
                values.update(ctx, value);
            } else if values.value(ctx) != Some(value) {
                return Err(format!("the value of key {key} is missing or differs from the written value").into());
            }
            if number + 1 == key_count + read_count {
                out.push(number + 1);
            }
            Ok(())
        })
        .sink("last", &config.output, Lines);
}

/// Counts the rows of each key in tumbling windows of one second.
fn build_count_job(job: &Job, input: &Input, output: &Output) {
    job.source::<(i64, u64)>("rows", input, Csv)
        .assign_timestamps_and_watermarks(|row| row.0, WatermarkStrategy::for_monotonous_timestamps())
        .key_by(|row| row.1)
        .window(TumblingEventTimeWindows::of(Duration::from_secs(1)))
        .aggregate("windows", Count)
        .map(|(key, window, count)| (key, window.start, count))
        .sink("counts", output, Csv);
}

/// Returns `length` ASCII characters that depend only on `seed`, and that LZ4 cannot compress.
fn generate_random_string(seed: u64, length: usize) -> String {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    for byte in &mut bytes {
        *byte = b'0' + *byte % 64;
    }
    String::from_utf8(bytes).expect("the bytes are ASCII")
}
