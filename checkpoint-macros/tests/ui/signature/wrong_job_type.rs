use stream_job::prelude::*;

#[stream_job(name = "orders")]
fn main(_job: &str) {}
