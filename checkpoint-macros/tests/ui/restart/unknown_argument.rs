use stream_job::prelude::*;

#[stream_job(name = "orders", restart = fixed_delay(atempts = 3))]
fn main(_job: &Job) {}
