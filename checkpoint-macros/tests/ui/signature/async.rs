use stream_job::prelude::*;

#[stream_job(name = "orders")]
async fn main(_job: &Job) {}
