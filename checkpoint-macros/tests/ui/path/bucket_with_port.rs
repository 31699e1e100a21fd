use stream_job::prelude::*;

#[stream_job(name = "orders", path = "s3://minio:9000/checkpoints")]
fn main(_job: &Job) {}
