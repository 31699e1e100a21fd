//! State schemas: tracing them from `Deserialize` implementations, comparing them, and converting stored values.
//!
//! A schema describes only the user's type. The structures that an operator wraps around that type are part of the
//! checkpoint format.

mod compare;
mod convert;
mod layout;
mod message_pack;
mod probe;
mod probe_result;
mod sample;
#[cfg(test)]
mod tests;
mod trace;

pub use compare::{find_key_differences, find_value_differences};
pub use convert::{Conversion, Conversions, Migration};
pub use layout::ValueLayout;
pub use trace::TracedSchema;
