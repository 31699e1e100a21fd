//! The intermediate state of resolution: for each name, the value from the layer with the highest precedence.

mod launch;
mod merged_value;
mod merged_values;

pub use launch::Launch;
pub(crate) use merged_value::MergedValue;
pub(crate) use merged_values::MergedValues;
