use stream_job::prelude::*;

#[stream_job(name = "team/orders")]
fn main(_job: &Job) {}
