//! Deserializes any serde type from the string values of settings.

mod deserializer;
mod node;
mod value_types;

pub(crate) use deserializer::{CollectedValues, deserialize_node};
pub(crate) use node::Node;
pub(crate) use value_types::DeserializableSecret;
