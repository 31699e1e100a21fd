//! The CSV format.

mod error;
mod format;
mod header;
mod parser;
mod record_kind;
mod row_deserializer;
mod serializer;
#[cfg(test)]
mod tests;
mod value_deserializer;

pub use format::Csv;
