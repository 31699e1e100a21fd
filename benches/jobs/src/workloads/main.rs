//! The benchmarks' jobs other than Nexmark and the word count example. `benches/README.md` defines them.

mod latency;
mod numbers;
mod orders;

use std::time::Duration;

use serde::Deserialize;
use stream_job::prelude::*;

use latency::LatencySink;
use numbers::{Number, NumberSource};

/// The number of records per millisecond of event time in the `timers` workload.
const RECORDS_PER_MILLISECOND: u64 = 1000;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Workload {
    Strings,
    Orders,
    Timers,
    Latency,
}

#[derive(JobConfig)]
struct Config {
    /// The workload: `strings`, `orders`, `timers` or `latency`.
    work: Workload,
    /// The files that `strings` and `orders` read.
    #[config(default = "input")]
    input: Input,
    /// The output for the result rows.
    #[config(default = "discard")]
    output: Output,
    /// The number of records that `timers` and `latency` generate.
    #[config(default = 1000)]
    events: u64,
    /// The number of distinct keys in `timers` and `latency`.
    #[config(default = 1000)]
    keys: u64,
    /// The records per second that `latency` generates after it has emitted each key once.
    #[config(default = 1000)]
    rate: u64,
    /// The number of initial records that `latency` excludes from the measurement.
    #[config(default = 0)]
    unmeasured: u64,
}

/// Runs one of the benchmarks' jobs.
#[stream_job(name = "workloads")]
fn main(job: &Job, config: &Config) {
    match config.work {
        Workload::Strings => count_strings(job, config),
        Workload::Orders => {
            orders::create_invoices(job.source("orders", &config.input, Json)).sink("rows", &config.output, Json)
        }
        Workload::Timers => register_timers(job, config),
        Workload::Latency => measure_latency(job, config),
    }
}

/// The word count example, with `String` in place of `Text`.
fn count_strings(job: &Job, config: &Config) {
    job.source("lines", &config.input, Lines)
        .flat_map(|line, out| {
            let words = line.split(|c: char| c == ',' || c.is_ascii_whitespace());
            out.extend(words.filter(|word| !word.is_empty()).map(String::from));
        })
        .key_by(|word| word.clone())
        .fold("counts", |count: &mut u64, _word| *count += 1)
        .sink("rows", &config.output, Csv);
}

/// Assigns keys round-robin. Each record registers a timer for the timestamp of its key's next record, so each key has
/// one pending timer.
fn register_timers(job: &Job, config: &Config) {
    let key_count = config.keys;
    let get_timestamp = |number: u64| (number / RECORDS_PER_MILLISECOND) as i64;
    job.add_source("numbers", NumberSource::unthrottled(config.events))
        .map(|number| number.value)
        .assign_timestamps_and_watermarks(
            move |number| get_timestamp(*number),
            WatermarkStrategy::for_bounded_out_of_orderness(Duration::ZERO),
        )
        .key_by(move |number| number % key_count)
        .process("timers")
        .on_timer(|timer, ctx, out| out.push((*ctx.current_key(), timer.time)))
        .process_element(move |number, ctx, _out| ctx.register_event_time_timer(get_timestamp(number + key_count)))
        .sink("rows", &config.output, Csv);
}

/// Counts records by key, and measures the latency from each record's scheduled emission time to the sink.
fn measure_latency(job: &Job, config: &Config) {
    let key_count = config.keys;
    let unmeasured_count = config.unmeasured;
    let mut counter = job
        .add_source(
            "numbers",
            NumberSource { count: config.events, unthrottled_count: key_count, records_per_second: config.rate },
        )
        .map(move |Number { value, scheduled_nanos }| {
            let key =
                if value < key_count { value } else { (value.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 33) % key_count };
            (key, (value >= unmeasured_count).then_some(scheduled_nanos))
        })
        .key_by(|(key, _)| *key)
        .process("counts");
    let count_state = counter.value_state::<u64>("count");
    let rows = counter.process_element(move |(key, scheduled_nanos), ctx, out| {
        let count = count_state.modify(ctx, |count| *count.insert(count.unwrap_or(0) + 1));
        out.push((key, count, scheduled_nanos));
    });
    match config.output {
        Output::Discard => rows.add_sink("latencies", LatencySink),
        _ => rows.map(|(key, count, _)| (key, count)).sink("rows", &config.output, Csv),
    }
}
