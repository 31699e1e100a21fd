use stream_job::prelude::*;

#[stream_job(name = "orders")]
struct Orders;

fn main() {
    let _still_there = Orders;
}
