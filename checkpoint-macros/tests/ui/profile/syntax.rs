use stream_job::prelude::*;

#[stream_job(name = "orders", profiles = "syntax.toml")]
fn main(_job: &Job) {}
