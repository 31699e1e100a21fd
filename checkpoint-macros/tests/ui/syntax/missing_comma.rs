use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "3s" keep = 3)]
fn main(_job: &Job) {}
