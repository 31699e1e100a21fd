use stream_job::prelude::*;

#[stream_job(name = "orders", interval = std::time::Duration::from_secs(3))]
fn main(_job: &Job) {}
