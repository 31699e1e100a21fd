use stream_job::prelude::*;

#[stream_job(name = "orders", path = "obs://AK:SK@host/path")]
fn main(_job: &Job) {}
