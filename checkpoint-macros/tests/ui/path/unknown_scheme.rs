use stream_job::prelude::*;

#[stream_job(name = "orders", path = "ftp://host/checkpoints")]
fn main(_job: &Job) {}
