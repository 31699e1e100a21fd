use stream_job::prelude::*;

#[stream_job(name = "orders")]
fn main<T>(_job: &Job) {}
