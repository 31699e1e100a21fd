use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    input: Input,
}

#[stream_job(name = "orders")]
fn main(_job: &Job, _config: &Config, _limit: u32) {}
