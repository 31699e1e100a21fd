use stream_job::prelude::*;

#[stream_job(name = "orders", status.listen = "8081", cluster.hosts = ["a:7000", "b"])]
fn main(_job: &Job) {}
