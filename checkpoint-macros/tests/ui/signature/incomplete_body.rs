use stream_job::prelude::*;

#[stream_job(name = "orders")]
fn orders(job: &Job) {
    job.settings().;
}

fn main() -> std::process::ExitCode {
    orders()
}
