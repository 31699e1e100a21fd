use stream_job::prelude::*;

#[stream_job(name = "orders", path = "obs://My_Bucket/checkpoints")]
fn main(_job: &Job) {}
