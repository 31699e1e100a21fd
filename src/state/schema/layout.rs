//! Describes where the user's type is within the values of a table.

use std::any::type_name;
use std::sync::Arc;

use super::message_pack::TransformFn;
use super::trace::TracedSchema;
use crate::error::{Error, Result};
use crate::serialization::{nesting, write_message_pack};
use crate::state::key::{Data, Key};

/// Converts one MessagePack value of a user's type.
pub(super) type Converter = Arc<TransformFn<'static>>;

/// Creates a converter that deserializes an `Old`, applies `convert`, and serializes the result.
pub(super) fn create_converter<Old: Data, New: Data>(
    convert: impl Fn(Old) -> New + Send + Sync + 'static,
) -> Converter {
    Arc::new(move |input: &[u8], output: &mut Vec<u8>| -> Result<()> {
        let old_value = rmp_serde::from_slice(input).map_err(|error| {
            Error::checkpoint(format!("a stored value is not a `{}`: {error}", type_name::<Old>())).with_source(error)
        })?;
        let start = output.len();
        write_message_pack(&convert(old_value), output).map_err(Error::checkpoint)?;
        nesting::check_depth(&output[start..])
    })
}

/// The user's type that a table holds, and its position within the table's values.
#[derive(Clone)]
pub struct ValueLayout {
    pub(crate) value: TracedSchema,
    /// The type of the map keys, if the state is a map.
    pub(crate) map_key: Option<TracedSchema>,
    /// The path from a table value to the user's type. Each step is a field name, a tuple index, or `*` for all items
    /// of a list.
    pub(super) path: Vec<&'static str>,
    /// Deserializes a value of the user's type and serializes it again.
    pub(super) reserialize: Converter,
}

impl ValueLayout {
    /// Returns the layout of a table whose values are exactly `V`.
    pub(crate) fn of<V: Data>() -> Self {
        Self {
            value: TracedSchema::of::<V>(),
            map_key: None,
            path: Vec::new(),
            reserialize: create_converter(|value: V| value),
        }
    }

    /// Returns the layout of a wrapper type that contains this layout at `path`.
    pub(crate) fn nested_in(&self, path: &[&'static str]) -> Self {
        Self { path: [path, &self.path].concat(), ..self.clone() }
    }

    /// Returns the header and page layouts of [`PagedLists`](crate::state::PagedLists) with items of this layout.
    pub(crate) fn in_lists(&self) -> [Self; 2] {
        [self.nested_in(&["items", "*"]), self.nested_in(&["*"])]
    }

    /// Returns the header and page layouts of a [`TimeSeriesState`](crate::state::TimeSeriesState) with items of this
    /// layout.
    pub(crate) fn in_time_series(&self) -> [Self; 2] {
        self.nested_in(&["1"]).in_lists()
    }

    /// Returns the header and page layouts of [`PagedMaps`](crate::state::PagedMaps) from `M` to values of this layout.
    pub(crate) fn in_maps<M: Key>(&self) -> [Self; 2] {
        let entry = Self { map_key: Some(TracedSchema::of::<M>()), ..self.nested_in(&["1"]) };
        [entry.nested_in(&["entries", "*"]), entry.nested_in(&["*"])]
    }
}
