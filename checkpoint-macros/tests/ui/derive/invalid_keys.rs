use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    #[config(key = "kafka topic")]
    topic: String,
    db_host: String,
    #[config(key = "db.host")]
    host: String,
}

fn main() {}
