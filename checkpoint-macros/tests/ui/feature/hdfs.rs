use stream_job::prelude::*;

#[stream_job(name = "orders", path = "hdfs://namenode:8020/${USER}")]
fn main(_job: &Job) {}
