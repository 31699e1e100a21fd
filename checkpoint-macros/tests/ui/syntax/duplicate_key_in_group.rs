use stream_job::prelude::*;

#[stream_job(name = "orders", status(listen = "off"), status.listen = "auto")]
fn main(_job: &Job) {}
