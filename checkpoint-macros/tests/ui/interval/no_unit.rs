use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "3000")]
fn main(_job: &Job) {}
