//! Keeps each customer's order count and spending, in RocksDB, with an incremental checkpoint every 3 seconds.
//!
//! The same code reads a file on a laptop, and Kafka in production with its checkpoints on OBS: `orders.toml` has both.
//!
//! ```sh
//! cargo run --features full --example orders
//! ```
//!
//! `docs/kafka.md` shows how to try the `prod` profile on one machine.

use serde::{Deserialize, Serialize};
use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    /// Orders, as JSON.
    input: Input,
    /// Where each customer's totals go, after every order.
    output: Output,
}

#[derive(Serialize, Deserialize)]
struct Order {
    customer: Text,
    cents: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Totals {
    orders: u64,
    cents: u64,
}

#[derive(Serialize)]
struct Report {
    customer: Text,
    orders: u64,
    cents: u64,
}

#[stream_job(name = "orders", backend = "rocksdb", interval = "3s", profiles = "examples/orders.toml")]
fn main(job: &Job, config: &Config) {
    job.source("orders", &config.input, Json)
        .key_by(|order: &Order| order.customer.clone())
        .fold("totals", |totals: &mut Totals, order| {
            totals.orders += 1;
            totals.cents += order.cents;
        })
        .map(|(customer, Totals { orders, cents })| {
            // The key keeps one customer's reports in order in Kafka.
            let key = customer.to_string();
            Envelope::new(Report { customer, orders, cents }).with_key(key)
        })
        .sink("reports", &config.output, WithMetadata(Json));
}
