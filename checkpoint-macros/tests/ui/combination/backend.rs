use stream_job::prelude::*;

#[stream_job(name = "orders", backend = "rockdb")]
fn main(_job: &Job) {}
