use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "1h30m")]
fn main(_job: &Job) {}
