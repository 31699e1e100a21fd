use stream_job::prelude::*;

#[stream_job(name = "orders", workers = 0, keep = -1, max_concurrent = 1.5)]
fn main(_job: &Job) {}
