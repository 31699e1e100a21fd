use stream_job::prelude::*;

#[stream_job(name = "orders", restart = exponential_delay(initial = "5min", max = "1min"))]
fn main(_job: &Job) {}
