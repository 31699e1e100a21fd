//! Deserializes the values of one row into a record, by position or by column name.

use std::borrow::Cow;
use std::fmt::Display;

use serde::de::{DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::error::CsvError;
use super::header::DETECTABLE_SEPARATORS;
use super::record_kind::RecordKind;
use super::value_deserializer::ValueDeserializer;
use crate::formats::text::format_excerpt;

const QUOTING_HINT: &str = "a value that contains the separator must be in quotation marks";

/// Fills the record's fields from `values` in order, including the fields of nested tuples and structs.
pub(super) fn deserialize_by_position<T: DeserializeOwned>(values: &[Cow<'_, str>]) -> Result<T, String> {
    let mut deserializer = ValueDeserializer::new(values, false);
    let result = T::deserialize(&mut deserializer);
    let value_count = values.len();
    let requested_count = deserializer.requested_count();
    let message = match result {
        Ok(record) if requested_count == value_count => return Ok(record),
        Ok(_) => format!("the row has {value_count} values, but the record type has {requested_count}; {QUOTING_HINT}"),
        Err(_) if requested_count > value_count => {
            format!("the row has {value_count} values, but the record type requires more")
        }
        Err(error) => format_column_error(requested_count.max(1), &values[requested_count.saturating_sub(1)], &error),
    };
    if let [only_value] = values
        && let Some(separator) = DETECTABLE_SEPARATORS.map(char::from).into_iter().find(|c| only_value.contains(*c))
    {
        return Err(format!("{message}; if {separator:?} separates the values, use `Csv.separator({separator:?})`"));
    }
    Err(message)
}

/// Fills each field of the record from the column that has the field's name.
pub(super) fn deserialize_by_name<T: DeserializeOwned>(
    column_names: &[String],
    values: &[Cow<'_, str>],
) -> Result<T, String> {
    check_value_count(column_names, values)?;
    T::deserialize(NamedRowDeserializer { column_names, values, column_index: 0, should_mask_strings: false })
        .map_err(|error| format_row_error(&error, column_names))
}

/// Fails if the row `values` shows that the header lacks a column that every record requires.
///
/// Unless `T` is a struct, a string in the row may select an enum variant, whose columns only some records require. The
/// strings are therefore masked, so that they select no variant.
#[cold]
pub(super) fn check_required_columns<T: DeserializeOwned>(
    column_names: &[String],
    values: &[Cow<'_, str>],
    record_kind: RecordKind,
) -> Result<(), String> {
    let should_mask_strings = !record_kind.is_struct();
    let deserializer = NamedRowDeserializer { column_names, values, column_index: 0, should_mask_strings };
    if check_value_count(column_names, values).is_ok()
        && let Err(error) = T::deserialize(deserializer)
        && error.is_missing_column()
    {
        return Err(format!(
            "{}; correct the header, add `#[serde(alias = \"..\")]` to the field, or make the field an `Option`",
            format_row_error(&error, column_names)
        ));
    }
    Ok(())
}

/// Fails unless there is one value for each column. Trailing columns without a name need no value.
#[inline]
fn check_value_count(column_names: &[String], values: &[Cow<'_, str>]) -> Result<(), String> {
    let column_count = column_names.len();
    let value_count = values.len();
    if value_count > column_count {
        return Err(format!("the row has {value_count} values, but the header row has {column_count}; {QUOTING_HINT}"));
    }
    if let Some(missing_column) = column_names[value_count..].iter().find(|name| !name.is_empty()) {
        return Err(format!(
            "the row has {value_count} values, but the header row has {column_count}; there is no value for column {}",
            format_excerpt(missing_column)
        ));
    }
    Ok(())
}

#[cold]
fn format_row_error(error: &CsvError, column_names: &[String]) -> String {
    if error.is_missing_column() {
        format!("{error}, only {}", format_excerpt(&column_names.join(", ")))
    } else {
        error.to_string()
    }
}

/// Formats an `error` in one `column`. It adds `value` if the message lacks it, as those of date types often do.
#[cold]
fn format_column_error(column: impl Display, value: &str, error: &CsvError) -> String {
    let excerpt = format_excerpt(value);
    let message = error.to_string();
    if message.contains(&excerpt) {
        format!("in column {column}, {message}")
    } else {
        format!("in column {column}, {excerpt} cannot be parsed: {message}")
    }
}

/// Presents a row as a map from column name to value. Columns without a name are skipped.
struct NamedRowDeserializer<'a> {
    column_names: &'a [String],
    values: &'a [Cow<'a, str>],
    /// The index of the next column to visit.
    column_index: usize,
    /// The argument for [`ValueDeserializer::new`].
    should_mask_strings: bool,
}

impl<'de> Deserializer<'de> for NamedRowDeserializer<'_> {
    type Error = CsvError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
        visitor.visit_map(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, CsvError> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct seq
        tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for NamedRowDeserializer<'_> {
    type Error = CsvError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, CsvError> {
        self.column_index += self.column_names[self.column_index..].iter().take_while(|name| name.is_empty()).count();
        let column_name = self.column_names.get(self.column_index);
        column_name.map(|name| seed.deserialize(name.as_str().into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, CsvError> {
        let index = self.column_index;
        self.column_index += 1;
        let mut deserializer = ValueDeserializer::new(&self.values[index..=index], self.should_mask_strings);
        seed.deserialize(&mut deserializer).map_err(|error| {
            CsvError::new(format_column_error(format_excerpt(&self.column_names[index]), &self.values[index], &error))
        })
    }
}
