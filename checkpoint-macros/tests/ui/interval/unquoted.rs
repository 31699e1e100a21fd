use stream_job::prelude::*;

#[stream_job(name = "orders", interval = 3s)]
fn main(_job: &Job) {}
