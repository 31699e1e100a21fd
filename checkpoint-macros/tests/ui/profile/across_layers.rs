use stream_job::prelude::*;

#[stream_job(name = "orders", timeout = "1min", profiles = "across_layers.toml")]
fn main(_job: &Job) {}
