use stream_job::prelude::*;

#[stream_job(name = "orders", allocator = "jemalloc")]
fn main(_job: &Job) {}
