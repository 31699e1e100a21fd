use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    #[config(range = 10..=1)]
    limit: u32,
    #[config(range = 1..=10)]
    pause: std::time::Duration,
    #[config(range = 5)]
    rate: f64,
}

fn main() {}
