use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    input: Input,
    token: Option<Secret>,
    database: Option<String>,
    #[config(default = 10, range = 1..=100)]
    limit: u32,
}

#[stream_job(name = "orders", profiles = "invalid_field.toml")]
fn main(_job: &Job, _config: &Config) {}
