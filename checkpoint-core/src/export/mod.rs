//! Exports a job's checkpoint and restart settings for a Java job on Flink or on Huawei's Data Lake Insight (DLI).

mod builder;
mod dli;
mod flink;
mod restart;
mod settings;
#[cfg(test)]
mod tests;
mod version;

pub use dli::dli;
pub use flink::flink;
pub use version::{DEFAULT_DLI_FLINK_VERSION, DEFAULT_FLINK_VERSION, parse_flink_version};
