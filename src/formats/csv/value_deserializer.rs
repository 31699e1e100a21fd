//! Deserializes consecutive values of a row into a field or a positional record.

use std::borrow::Cow;
use std::str::FromStr;

use serde::Deserializer;
use serde::de::{DeserializeSeed, IntoDeserializer, SeqAccess, Visitor};

use super::error::CsvError;
use super::header::is_equal_after_normalization;
use crate::formats::text::format_excerpt;

/// The maximum nesting depth of tuples, structs and sequences. It prevents a stack overflow on a recursive type.
const MAX_NESTING_DEPTH: usize = 127;
/// The description of a valid float in error messages.
const EXPECTED_FLOAT: &str = "a number such as 1234.5";
/// The replacement for a masked string. No enum variant has this name.
const MASKED_STRING: &str = "\0";

/// A deserializer that consumes one of `values` for each scalar.
pub(super) struct ValueDeserializer<'a> {
    values: &'a [Cow<'a, str>],
    requested_count: usize,
    depth: usize,
    should_mask_strings: bool,
}

impl<'a> ValueDeserializer<'a> {
    /// Creates a deserializer. With `should_mask_strings`, `deserialize_any` replaces every string with
    /// [`MASKED_STRING`].
    #[inline]
    pub fn new(values: &'a [Cow<'a, str>], should_mask_strings: bool) -> Self {
        Self { values, requested_count: 0, depth: 0, should_mask_strings }
    }

    /// Returns how many values have been requested. It exceeds the number of values if there were too few.
    #[inline]
    pub fn requested_count(&self) -> usize {
        self.requested_count
    }

    #[inline]
    fn take_value(&mut self) -> Result<&'a str, CsvError> {
        let value = self.values.get(self.requested_count);
        self.requested_count += 1;
        value.map(AsRef::as_ref).ok_or_else(|| CsvError::new("the field's type requires more than one value"))
    }

    #[inline]
    fn visit_sequence<'de, V: Visitor<'de>>(
        &mut self,
        is_variable_length: bool,
        visitor: V,
    ) -> Result<V::Value, CsvError> {
        if self.depth == MAX_NESTING_DEPTH {
            return Err(CsvError::new(format_args!(
                "the record's nesting depth exceeds the limit of {MAX_NESTING_DEPTH} levels; use a `Vec`"
            )));
        }
        self.depth += 1;
        let result = visitor.visit_seq(SequenceAccess { deserializer: self, is_variable_length });
        self.depth -= 1;
        result
    }

    /// Converts the next value with `parse`. `expected` describes a valid value for the error message.
    #[inline]
    fn parse_value<T>(&mut self, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, CsvError> {
        let value = self.take_value()?;
        parse(value.trim_ascii()).ok_or_else(|| match value {
            "" => CsvError::new(format_args!("the value is empty; provide {expected}, or make the field an `Option`")),
            _ => CsvError::new(format_args!("{} is not {expected}", format_excerpt(value))),
        })
    }
}

/// Parses an integer with an optional suffix `.0` or `.00`. `1.000` is rejected, because it means 1000 in many locales.
fn parse_integer<T: FromStr>(value: &str) -> Option<T> {
    value.parse().ok().or_else(|| value.strip_suffix(".0").or(value.strip_suffix(".00"))?.parse().ok())
}

fn parse_bool(value: &str) -> Option<bool> {
    let is_one_of = |literals: [&str; 3]| literals.iter().any(|literal| literal.eq_ignore_ascii_case(value));
    if is_one_of(["true", "yes", "1"]) {
        Some(true)
    } else if is_one_of(["false", "no", "0"]) {
        Some(false)
    } else {
        None
    }
}

macro_rules! deserialize_integers {
    ($($method:ident $visit:ident $integer:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
            let expected = concat!("an integer without digit separators in the range of `", stringify!($integer), "`");
            visitor.$visit(self.parse_value(expected, parse_integer::<$integer>)?)
        }
    )*};
}

macro_rules! deserialize_as_strings {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
            visitor.visit_str(self.take_value()?)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut ValueDeserializer<'_> {
    type Error = CsvError;

    /// Infers the type from the value. A number must have JSON syntax, so `007` remains a string.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
        let value = self.take_value()?;
        if let Ok(number) = value.parse::<serde_json::Number>()
            && (!number.is_f64() || value.contains('.'))
        {
            number.deserialize_any(visitor).map_err(CsvError::new)
        } else if let Ok(boolean) = value.parse() {
            visitor.visit_bool(boolean)
        } else {
            visitor.visit_str(if self.should_mask_strings { MASKED_STRING } else { value })
        }
    }

    deserialize_integers! {
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128
    }

    deserialize_as_strings! { deserialize_char deserialize_str deserialize_string deserialize_identifier }
    deserialize_as_strings! { deserialize_bytes deserialize_byte_buf deserialize_ignored_any }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
        visitor.visit_f32(self.parse_value(EXPECTED_FLOAT, |value| value.parse().ok())?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
        visitor.visit_f64(self.parse_value(EXPECTED_FLOAT, |value| value.parse().ok())?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
        visitor.visit_bool(self.parse_value("`true` or `false`", parse_bool)?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
        if self.values.get(self.requested_count).is_some_and(|value| value.is_empty()) {
            self.requested_count += 1;
            return visitor.visit_none();
        }
        visitor.visit_some(self)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
        self.take_value().and_then(|_| visitor.visit_unit())
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, CsvError> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, CsvError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
        self.visit_sequence(true, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, CsvError> {
        self.visit_sequence(false, visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, CsvError> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, CsvError> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, _: V) -> Result<V::Value, CsvError> {
        Err(CsvError::new("a map is supported only as the entire record, and only in a file with a header row"))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, CsvError> {
        let value = self.take_value()?;
        let matching_variant =
            variants.iter().find(|variant| !variants.contains(&value) && is_equal_after_normalization(variant, value));
        visitor.visit_enum(matching_variant.map_or(value, |variant| variant).into_deserializer())
    }
}

/// Yields the elements of a tuple, struct or sequence.
struct SequenceAccess<'a, 'b> {
    deserializer: &'b mut ValueDeserializer<'a>,
    /// Whether the sequence consumes all remaining values, as a `Vec` does.
    is_variable_length: bool,
}

impl<'de> SeqAccess<'de> for SequenceAccess<'_, '_> {
    type Error = CsvError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, CsvError> {
        if self.is_variable_length && self.deserializer.requested_count >= self.deserializer.values.len() {
            return Ok(None);
        }
        seed.deserialize(&mut *self.deserializer).map(Some)
    }
}
