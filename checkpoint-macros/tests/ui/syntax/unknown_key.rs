use stream_job::prelude::*;

#[stream_job(name = "orders", intervall = "3s", parallelism = 4, colour = "red")]
fn main(_job: &Job) {}
