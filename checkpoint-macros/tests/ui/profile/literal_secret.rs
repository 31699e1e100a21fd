use stream_job::prelude::*;

#[stream_job(name = "orders", profiles = "literal_secret.toml")]
fn main(_job: &Job) {}
