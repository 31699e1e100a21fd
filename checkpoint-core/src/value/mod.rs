//! The value types of settings, and their parsers.

mod bad_value;
mod input_output;
mod kafka_url;
mod location;
pub(crate) mod net;
pub(crate) mod obs;
pub(crate) mod reference;
pub(crate) mod requirements;
pub(crate) mod scalar;
pub(crate) mod secret;
mod units;
pub(crate) mod url;

pub use bad_value::BadValue;
pub(crate) use bad_value::format_choices;
pub use input_output::{Input, Output};
pub use kafka_url::{KafkaInput, KafkaOutput, KafkaStart};
pub use location::StorageLocation;
pub use secret::{Redactor, Secret};
pub use units::{Size, format_duration, parse_duration};
