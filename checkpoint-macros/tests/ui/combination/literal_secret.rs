use stream_job::prelude::*;

#[stream_job(name = "orders", obs.sk = "made-up", kafka.client.sasl.password = "made-up")]
fn main(_job: &Job) {}
