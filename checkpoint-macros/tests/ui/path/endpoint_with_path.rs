use stream_job::prelude::*;

#[stream_job(name = "orders", obs.endpoint = "https://obs.example.com/my-bucket")]
fn main(_job: &Job) {}
