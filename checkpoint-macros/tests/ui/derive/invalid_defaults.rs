use stream_job::prelude::*;

#[derive(JobConfig)]
struct Config {
    #[config(default = "5")]
    pause: std::time::Duration,
    #[config(default = 70000)]
    port: u16,
    #[config(default = "s4://bucket/x")]
    output: Output,
}

fn main() {}
