use stream_job::prelude::*;

#[stream_job(name = "orders", restart = exponential_delay(multiplier = 1, jitter = 10))]
fn main(_job: &Job) {}
