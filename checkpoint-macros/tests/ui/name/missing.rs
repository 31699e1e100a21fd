use stream_job::prelude::*;

#[stream_job(interval = "3s")]
fn main(_job: &Job) {}
