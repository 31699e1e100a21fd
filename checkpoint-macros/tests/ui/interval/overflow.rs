use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "99999999999999999999999d")]
fn main(_job: &Job) {}
