use stream_job::prelude::*;

#[stream_job(name = "orders", profiles = "duplicate.toml")]
fn main(_job: &Job) {}
