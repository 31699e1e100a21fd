//! Detects whether a record type is deserialized by column name or by position.

use std::cell::Cell;

use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::error::CsvError;

/// The top-level type that a record's `Deserialize` implementation requests.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RecordKind {
    /// A struct with these field names.
    Struct(&'static [&'static str]),
    /// A map, or a struct that has a `#[serde(flatten)]` field.
    Map,
    /// Any other type, such as a tuple.
    Positional,
}

impl RecordKind {
    /// Detects the kind of `T`.
    pub fn of<T: DeserializeOwned>() -> Self {
        let kind = Cell::new(Self::Positional);
        // The probe always returns an error, after it has recorded the kind.
        let _ = T::deserialize(RecordKindProbe(&kind));
        kind.get()
    }

    pub fn is_struct(self) -> bool {
        matches!(self, Self::Struct(_))
    }

    /// Returns the field names of a struct, and no names for any other kind.
    pub fn field_names(self) -> &'static [&'static str] {
        if let Self::Struct(field_names) = self { field_names } else { &[] }
    }
}

/// A deserializer that records which method is called on it first.
struct RecordKindProbe<'a>(&'a Cell<RecordKind>);

impl<'de> Deserializer<'de> for RecordKindProbe<'_> {
    type Error = CsvError;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, CsvError> {
        Err(CsvError::new(""))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, CsvError> {
        self.0.set(RecordKind::Struct(fields));
        self.deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CsvError> {
        self.0.set(RecordKind::Map);
        self.deserialize_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, CsvError> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct seq
        tuple tuple_struct enum identifier ignored_any
    }
}
