use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "5 mins")]
fn main(_job: &Job) {}
