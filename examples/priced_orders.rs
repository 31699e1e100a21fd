//! Drops repeated orders, and prices the rest from a product catalogue. Lines that are no order are set aside.
//!
//! ```sh
//! cargo run --example priced_orders
//! cargo run --example priced_orders -- --orders in/ --output priced/ --rejects rejects/
//! ```

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    /// Orders as JSON Lines, some of them more than once.
    #[config(default = "examples/data/orders.jsonl")]
    orders: Input,
    /// The catalogue as CSV. A later row for a product replaces the earlier.
    #[config(default = "examples/data/products.csv")]
    products: Input,
    /// Where the priced orders go.
    #[config(default = "stdout")]
    output: Output,
    /// Where the lines that are no order go.
    #[config(default = "stdout")]
    rejects: Output,
    /// How long an order's id is remembered.
    #[config(default = "1d")]
    remember: Duration,
}

#[derive(Serialize, Deserialize)]
struct Order {
    id: u64,
    product: Text,
    quantity: u32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Product {
    id: Text,
    name: Text,
    cents: u32,
}

/// An order for a product that is not in the catalogue has no name and no total.
#[derive(Serialize)]
struct Priced {
    id: u64,
    product: Text,
    name: Option<Text>,
    total_cents: Option<u64>,
}

#[stream_job(name = "priced-orders")]
fn main(job: &Job, config: &Config) {
    let catalogue = job
        .source("products", &config.products, Csv)
        .key_by(|product: &Product| product.id.clone())
        .broadcast("catalogue");

    let (orders, rejects) = job.source_with_dead_letters("orders", &config.orders, Json);
    rejects.sink("rejects", &config.rejects, Json);

    let mut unique = orders.key_by(|order: &Order| order.id).process("unique");
    let seen = unique.value_state_with_ttl("seen", config.remember);
    unique
        .process_element(move |order, ctx, out| {
            if seen.value(ctx).is_none() {
                seen.update(ctx, true);
                out.push(order);
            }
        })
        .lookup(catalogue, |order, catalogue, out| {
            let product = catalogue.get(&order.product);
            let name = product.map(|product| product.name.clone());
            let total_cents = product.map(|product| u64::from(product.cents) * u64::from(order.quantity));
            out.push(Priced { id: order.id, product: order.product, name, total_cents });
        })
        .sink("priced", &config.output, Json);
}
