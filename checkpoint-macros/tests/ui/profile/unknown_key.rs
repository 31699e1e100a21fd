use stream_job::prelude::*;

#[stream_job(name = "orders", profiles = "unknown_key.toml")]
fn main(_job: &Job) {}
