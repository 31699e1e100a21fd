use stream_job::prelude::*;

#[stream_job("orders")]
fn main(_job: &Job) {}
