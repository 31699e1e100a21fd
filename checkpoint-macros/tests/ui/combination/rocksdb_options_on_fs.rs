use stream_job::prelude::*;

#[stream_job(name = "orders", rocksdb(memory = "512mb"))]
fn main(_job: &Job) {}
