use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    timeout: std::time::Duration,
}

#[stream_job(name = "orders")]
fn main(_job: &Job, _config: &Config) {}
