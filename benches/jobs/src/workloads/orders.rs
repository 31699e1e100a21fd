//! Converts paid orders to invoices.

use serde::{Deserialize, Serialize};
use stream_job::prelude::*;

#[derive(Deserialize)]
pub struct Order {
    id: u64,
    time: i64,
    customer: Text,
    product: Text,
    quantity: u64,
    cents: u64,
    paid: bool,
    note: Text,
}

#[derive(Serialize)]
pub struct Invoice {
    order: u64,
    time: i64,
    customer: Text,
    product: Text,
    total: u64,
    note: Text,
}

pub fn create_invoices(orders: Stream<Order>) -> Stream<Invoice> {
    orders.filter(|order| order.paid).map(|order| Invoice {
        order: order.id,
        time: order.time,
        customer: order.customer,
        product: order.product,
        total: order.quantity * order.cents,
        note: order.note,
    })
}
