use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    #[config(defualt = 3)]
    limit: u32,
}

fn main() {}
