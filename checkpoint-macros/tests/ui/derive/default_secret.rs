use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    #[config(default = "made-up")]
    token: Secret,
}

fn main() {}
