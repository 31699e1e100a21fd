use stream_job::prelude::*;

#[stream_job(name = "orders", path = "s3://ab/checkpoints")]
fn main(_job: &Job) {}
