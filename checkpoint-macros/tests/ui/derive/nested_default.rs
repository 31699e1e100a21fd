use stream_job::prelude::*;

#[derive(JobConfig)]
struct Database {
    host: String,
}

#[derive(JobConfig)]
struct Config {
    #[config(default = "db1")]
    db: Database,
}

fn main() {}
