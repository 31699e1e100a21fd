use stream_job::prelude::*;

struct Config;

#[stream_job(name = "orders")]
fn main(_job: &Job, _config: &Config) {}
