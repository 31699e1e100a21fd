use stream_job::prelude::*;

#[stream_job(name = "orders", restart = failure_rate(failures = 0, within = "0s"))]
fn main(_job: &Job) {}
