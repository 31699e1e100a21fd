use stream_job::prelude::*;

#[stream_job(name = "orders", backend = "${BACKEND}", rocksdb(memory = "1.5gb", log_size = 64))]
fn main(_job: &Job) {}
