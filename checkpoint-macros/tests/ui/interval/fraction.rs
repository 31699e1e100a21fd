use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "1.5s")]
fn main(_job: &Job) {}
