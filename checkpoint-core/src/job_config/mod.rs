//! Reads a job's config struct from the merged values. The code of `#[derive(JobConfig)]` calls into this module.

mod reader;
mod type_probe;

pub use reader::{ConfigReader, JobConfig};
pub use type_probe::{ProbeFallback, TypeProbe};
