use stream_job::prelude::*;

#[derive(JobConfig)]
enum Level {
    Low,
    High,
}

fn main() {}
