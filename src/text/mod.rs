//! [`Text`], a string that stores short values inline.

mod buffer;
mod inline;
mod string;
mod words;

pub(crate) use buffer::{StringBuffer, StringBufferReader};
pub use string::Text;
pub(crate) use string::as_heap_str;
