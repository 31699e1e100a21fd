use stream_job::prelude::*;

#[stream_job(name = "orders", restart = fixed_dely(attempts = 3))]
fn main(_job: &Job) {}
