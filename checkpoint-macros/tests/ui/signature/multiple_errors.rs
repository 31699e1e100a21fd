use stream_job::prelude::*;

#[stream_job(name = "orders", interval = "3x", backend = "rockdb")]
fn main(_job: &Job) -> String {
    String::new()
}
