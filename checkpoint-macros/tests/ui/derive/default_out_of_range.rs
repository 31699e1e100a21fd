use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    #[config(default = 0, range = 1..=10)]
    limit: u32,
}

fn main() {}
