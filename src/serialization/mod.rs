//! Encodings and serialization checks that keyed state, exchanges and formats share.

pub mod nesting;
mod round_trip;
pub mod varint;

pub use round_trip::{SerializationFormat, write_message_pack};
