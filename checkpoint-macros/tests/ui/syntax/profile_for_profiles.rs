use stream_job::prelude::*;

#[stream_job(name = "orders", profile = "prod")]
fn main(_job: &Job) {}
