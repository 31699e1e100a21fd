use stream_job::prelude::*;

#[stream_job(name = "orders", incremental)]
fn main(_job: &Job) {}
