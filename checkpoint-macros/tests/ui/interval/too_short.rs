use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "5ms", timeout = "9ms")]
fn main(_job: &Job) {}
