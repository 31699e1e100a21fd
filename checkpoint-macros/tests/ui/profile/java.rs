use stream_job::prelude::*;

#[stream_job(name = "orders", profiles(prod = "java.properties"))]
fn main(_job: &Job) {}
