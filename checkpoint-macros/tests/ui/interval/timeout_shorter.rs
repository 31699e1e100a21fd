use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "1min", timeout = "30s")]
fn main(_job: &Job) {}
