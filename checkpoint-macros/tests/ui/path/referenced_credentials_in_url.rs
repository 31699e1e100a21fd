use stream_job::prelude::*;

#[stream_job(name = "orders", path = "s3://${AK}:${SK}@my-bucket/path")]
fn main(_job: &Job) {}
