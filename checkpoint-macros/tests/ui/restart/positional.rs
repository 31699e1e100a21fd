use stream_job::prelude::*;

#[stream_job(name = "orders", restart = fixed_delay(3, "60s"))]
fn main(_job: &Job) {}
