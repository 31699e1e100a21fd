use stream_job::prelude::*;

#[stream_job(name = "orders", profiles = "outside_a_table.toml")]
fn main(_job: &Job) {}
