use stream_job::prelude::*;

#[stream_job(name = "orders", rocksdb = true)]
fn main(_job: &Job) {}
