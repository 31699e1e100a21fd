use stream_job::prelude::*;

#[stream_job(name = "orders", profiles = "properties_for_all.properties")]
fn main(_job: &Job) {}
