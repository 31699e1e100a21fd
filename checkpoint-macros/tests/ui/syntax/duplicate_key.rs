use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "3s", interval = "5s")]
fn main(_job: &Job) {}
