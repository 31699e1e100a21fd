use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "0s")]
fn main(_job: &Job) {}
