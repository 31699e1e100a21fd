//! The file sink, which writes records to an output directory exactly once.

mod label;
mod metadata_file;
mod publisher;
#[cfg(test)]
mod tests;
mod writer;

pub use publisher::FilePublisher;
pub use writer::FileSinkWriter;
