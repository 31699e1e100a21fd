use stream_job::prelude::*;

#[stream_job(name = "")]
fn main(_job: &Job) {}
