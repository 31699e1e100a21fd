use stream_job::prelude::*;

struct Level;

#[derive(JobConfig)]
struct Config {
    level: Level,
}

fn main() {}
