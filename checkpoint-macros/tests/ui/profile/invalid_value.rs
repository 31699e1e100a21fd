use stream_job::prelude::*;

#[stream_job(name = "orders", profiles = "invalid_value.toml")]
fn main(_job: &Job) {}
