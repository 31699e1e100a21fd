use stream_job::prelude::*;

#[stream_job(name = "orders", path = "hdfs://namenode:80200/checkpoints")]
fn main(_job: &Job) {}
