use stream_job::prelude::*;

#[stream_job(name = "orders", interval = )]
fn orders(_job: &Job) {}

fn main() -> std::process::ExitCode {
    orders()
}
