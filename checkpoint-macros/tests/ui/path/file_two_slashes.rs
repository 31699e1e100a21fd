use stream_job::prelude::*;

#[stream_job(name = "orders", path = "file://data/checkpoints")]
fn main(_job: &Job) {}
