use stream_job::prelude::*;

#[stream_job(name = "orders", restart = fixed_delay(attempts = 1, attempts = 2))]
fn main(_job: &Job) {}
