use stream_job::prelude::*;

#[stream_job(name = "orders", backend = rocksdb)]
fn main(_job: &Job) {}
