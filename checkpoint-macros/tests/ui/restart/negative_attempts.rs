use stream_job::prelude::*;

#[stream_job(name = "orders", restart = fixed_delay(attempts = -1, delay = 60))]
fn main(_job: &Job) {}
