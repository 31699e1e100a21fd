use stream_job::prelude::*;

#[stream_job(name = "orders", path = "C:\tmp\new dir")]
fn main(_job: &Job) {}
