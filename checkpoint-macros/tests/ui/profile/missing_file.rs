use stream_job::prelude::*;

#[stream_job(name = "orders", profiles = "absent.toml")]
fn main(_job: &Job) {}
