//! Raises an alert when a tiny payment, which tests a stolen card, is followed within a minute by a large one.
//!
//! ```sh
//! cargo run --example fraud
//! ```
//!
//! Payments may come out of order, so each waits in state until the watermark has passed it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_job::prelude::*;

const TINY_CENTS: u64 = 100;
const LARGE_CENTS: u64 = 50_000;
const WITHIN_MILLIS: i64 = 60_000;

#[derive(JobConfig)]
struct Config {
    /// JSON Lines with a `card`, `cents` and a `time` in milliseconds.
    #[config(default = "examples/data/payments.jsonl")]
    input: Input,
    /// Where the alerts go.
    #[config(default = "stdout")]
    output: Output,
    /// How far a payment's time may lie before that of a payment ahead of it.
    #[config(default = "10s")]
    delay: Duration,
}

#[derive(Serialize, Deserialize)]
struct Payment {
    card: Text,
    cents: u64,
    time: i64,
}

#[derive(Serialize)]
struct Alert {
    card: Text,
    tested_at: i64,
    used_at: i64,
    cents: u64,
}

#[stream_job(name = "fraud")]
fn main(job: &Job, config: &Config) {
    let watermarks = WatermarkStrategy::for_bounded_out_of_orderness(config.delay);
    let mut detector = job
        .source("payments", &config.input, Json)
        .assign_timestamps_and_watermarks(|payment: &Payment| payment.time, watermarks)
        .filter(|payment| payment.cents < TINY_CENTS || payment.cents >= LARGE_CENTS)
        .key_by(|payment| payment.card.clone())
        .process("detector");
    let waiting = detector.map_state::<i64, Vec<u64>>("waiting");
    let tested = detector.value_state::<i64>("tested");
    detector
        .on_timer(move |timer, ctx, out| {
            for cents in waiting.remove(ctx, &timer.time).unwrap_or_default() {
                if cents < TINY_CENTS {
                    tested.modify(ctx, |at| *at = Some(timer.time).max(*at));
                    ctx.register_event_time_timer(timer.time + WITHIN_MILLIS);
                } else if let Some(tested_at) = tested.value(ctx).filter(|at| *at <= timer.time) {
                    out.push(Alert { card: ctx.current_key().clone(), tested_at, used_at: timer.time, cents });
                }
            }
            if tested.value(ctx) == Some(timer.time - WITHIN_MILLIS) {
                tested.clear(ctx);
            }
        })
        .process_element(move |payment, ctx, _out| {
            waiting.modify(ctx, &payment.time, |amounts| amounts.get_or_insert_default().push(payment.cents));
            ctx.register_event_time_timer(payment.time);
        })
        .sink("alerts", &config.output, Json);
}
