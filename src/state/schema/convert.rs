//! Converts stored values to the types of this build while they are restored.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::layout::{Converter, ValueLayout, create_converter};
use super::message_pack;
use super::trace::TracedSchema;
use crate::checkpoint::Schema;
use crate::error::{Context, Error, Result};
use crate::state::key::Data;

/// A user's function that converts the values of a state from one version to the next.
pub struct Migration {
    /// The version of the converted values.
    pub version: u32,
    /// The schema of the function's argument.
    pub from: Schema,
    /// The schema of the function's result.
    pub to: TracedSchema,
    converter: Converter,
}

impl Migration {
    pub fn new<Old: Data, New: Data>(version: u32, convert: impl Fn(Old) -> New + Send + Sync + 'static) -> Self {
        Self {
            version,
            from: TracedSchema::of::<Old>().schema,
            to: TracedSchema::of::<New>(),
            converter: create_converter(convert),
        }
    }
}

/// The converters that are applied, in order, to the user's type in each value of one table.
pub struct Conversion {
    /// The name of the state, for error messages.
    declared_name: String,
    /// The path from a table value to the user's type.
    path: Vec<&'static str>,
    converters: Vec<Converter>,
}

impl Conversion {
    /// Creates a conversion that applies `migrations`, and then reserializes the result as the type of `layout`.
    pub fn new(declared_name: &str, layout: &ValueLayout, migrations: &[&Migration]) -> Self {
        let converters = migrations.iter().map(|migration| &migration.converter).chain([&layout.reserialize]);
        Self {
            declared_name: declared_name.to_owned(),
            path: layout.path.clone(),
            converters: converters.cloned().collect(),
        }
    }

    /// Creates a conversion that reserializes each value as the type of `layout`, and fails if that loses data.
    pub fn new_lossless(declared_name: &str, layout: &ValueLayout) -> Self {
        let reserialize = Arc::clone(&layout.reserialize);
        let converter: Converter = Arc::new(move |input, output| {
            let start = output.len();
            reserialize(input, output)?;
            if *input == output[start..] {
                return Ok(());
            }
            match message_pack::find_lost_field(input, &output[start..])? {
                None => Ok(()),
                Some("") => Err(Error::checkpoint("this build would lose a part of a stored value")),
                Some(field) => Err(Error::checkpoint(format!("this build would lose the stored field `{field}`"))),
            }
        });
        Self { converters: vec![converter], ..Self::new(declared_name, layout, &[]) }
    }

    /// Appends the converted `table_value` to `output`.
    fn convert_table_value(&self, mut table_value: &[u8], output: &mut Vec<u8>) -> Result<()> {
        let transform = |input: &[u8], output: &mut Vec<u8>| self.apply_converters(input, output);
        message_pack::transform_at_path(&mut table_value, &self.path, &transform, output)
            .context(|| format!("`{}`", self.declared_name))
    }

    fn apply_converters(&self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        let Some((last_converter, earlier_converters)) = self.converters.split_last() else { return Ok(()) };
        let mut intermediate: Option<Vec<u8>> = None;
        for converter in earlier_converters {
            let mut converted = Vec::new();
            converter(intermediate.as_deref().unwrap_or(input), &mut converted)?;
            intermediate = Some(converted);
        }
        last_converter(intermediate.as_deref().unwrap_or(input), output)
    }
}

/// The conversion of each table that is not restored unchanged, by table id. `None` means that the table is dropped.
#[derive(Default)]
pub struct Conversions(pub BTreeMap<u16, Option<Conversion>>);

impl Conversions {
    /// Returns the value to restore for `value`, or `None` if its table is dropped. The result may be in `buffer`.
    pub fn apply<'a>(&self, table_id: u16, value: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<Option<&'a [u8]>> {
        match self.0.get(&table_id) {
            None => Ok(Some(value)),
            Some(None) => Ok(None),
            Some(Some(conversion)) => {
                buffer.clear();
                conversion.convert_table_value(value, buffer)?;
                Ok(Some(buffer))
            }
        }
    }
}
