use stream_job::prelude::*;

#[stream_job(name = "orders", mode = "exactly-one", incremental = "maybe")]
fn main(_job: &Job) {}
