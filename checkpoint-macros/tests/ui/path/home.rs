use stream_job::prelude::*;

#[stream_job(name = "orders", path = "~/checkpoints")]
fn main(_job: &Job) {}
