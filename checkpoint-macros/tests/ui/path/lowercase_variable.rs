use stream_job::prelude::*;

#[stream_job(name = "orders", path = "obs://${bucket}/checkpoints")]
fn main(_job: &Job) {}
