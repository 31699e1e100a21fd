use stream_job::prelude::*;

#[stream_job(name = "orders", path = "hdfs://name node:8020/checkpoints")]
fn main(_job: &Job) {}
