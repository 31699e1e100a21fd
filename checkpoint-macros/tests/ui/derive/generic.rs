use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config<'a> {
    topic: &'a str,
}

fn main() {}
