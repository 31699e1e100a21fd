//! Generates a valid value of any type, so that a probe can skip the elements before its target.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::probe_result::{MemberNames, ProbeResult};

/// The number of candidate inputs that are tried for each type.
const CANDIDATE_COUNT: usize = 8;
const CANDIDATE_STRINGS: [&str; CANDIDATE_COUNT] =
    ["1", "2000-01-01", "2000-01-01T00:00:00Z", "2000-01-01T00:00:00", "00:00:00", "UTC", "http://a/", "a@a.a"];
const CANDIDATE_BYTE_LENGTHS: [usize; CANDIDATE_COUNT] = [16, 32, 0, 4, 8, 12, 20, 64];
/// The maximum nesting depth of a sample. It ends the recursion of a variant that contains its own enum.
const MAX_SAMPLE_DEPTH: usize = 24;

/// Generates sample values, and remembers which candidate input each type accepts.
#[derive(Default)]
pub struct SampleGenerator {
    /// The index of the current candidate, by type name.
    candidate_indexes: RefCell<HashMap<&'static str, usize>>,
    /// Set when a type has advanced to its next candidate during the current probe.
    needs_retry: Cell<bool>,
}

impl SampleGenerator {
    /// Deserializes a sample value. If that fails, the innermost type that has candidates left advances to its next
    /// candidate, which the next probe uses.
    pub fn generate_value<'de, S: DeserializeSeed<'de>>(&self, seed: S, depth: usize) -> Result<S::Value, ProbeResult> {
        if depth > MAX_SAMPLE_DEPTH {
            return Err(ProbeResult::Failed);
        }
        let name = type_name::<S::Value>();
        let candidate_index = self.get_candidate_index(name);
        seed.deserialize(SampleDeserializer { generator: self, candidate_index, depth })
            .map_err(|_| self.record_rejection(name, candidate_index))
    }

    /// Returns whether the last probe should be repeated with new candidates, and resets that flag.
    pub fn take_retry_request(&self) -> bool {
        self.needs_retry.take()
    }

    fn get_candidate_index(&self, name: &str) -> usize {
        self.candidate_indexes.borrow().get(name).copied().unwrap_or(0)
    }

    fn record_rejection(&self, name: &'static str, candidate_index: usize) -> ProbeResult {
        if candidate_index + 1 < CANDIDATE_COUNT && !self.needs_retry.replace(true) {
            self.candidate_indexes.borrow_mut().insert(name, candidate_index + 1);
        }
        ProbeResult::Failed
    }
}

/// A deserializer that supplies one candidate input.
#[derive(Clone, Copy)]
struct SampleDeserializer<'a> {
    generator: &'a SampleGenerator,
    candidate_index: usize,
    depth: usize,
}

/// Implements `Deserializer` methods that supply a constant.
macro_rules! supply_constants {
    ($($method:ident $visit:ident($($value:expr)?))*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
            visitor.$visit($($value)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for SampleDeserializer<'_> {
    type Error = ProbeResult;

    supply_constants! {
        deserialize_bool visit_bool(true) deserialize_char visit_char('a') deserialize_unit visit_unit()
        deserialize_i8 visit_i8(1) deserialize_i16 visit_i16(1) deserialize_i32 visit_i32(1)
        deserialize_i64 visit_i64(1) deserialize_i128 visit_i128(1) deserialize_u8 visit_u8(1)
        deserialize_u16 visit_u16(1) deserialize_u32 visit_u32(1) deserialize_u64 visit_u64(1)
        deserialize_u128 visit_u128(1) deserialize_f32 visit_f32(1.0) deserialize_f64 visit_f64(1.0)
        deserialize_option visit_none() deserialize_ignored_any visit_unit() deserialize_identifier visit_u64(0)
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        match self.candidate_index {
            0 => visitor.visit_unit(),
            1 => visitor.visit_u64(1),
            2 => visitor.visit_str("1"),
            3 => visitor.visit_bool(true),
            4 => self.deserialize_seq(visitor),
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        visitor.visit_str(CANDIDATE_STRINGS[self.candidate_index])
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        visitor.visit_bytes(&[1; 64][..CANDIDATE_BYTE_LENGTHS[self.candidate_index]])
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ProbeResult> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ProbeResult> {
        if self.depth >= MAX_SAMPLE_DEPTH {
            return Err(ProbeResult::Failed);
        }
        visitor.visit_newtype_struct(Self { depth: self.depth + 1, ..self })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        self.deserialize_tuple(self.candidate_index % 2, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, ProbeResult> {
        visitor.visit_seq(SampleElements { sample: self, remaining_count: length })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, ProbeResult> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        visitor.visit_map(de::value::MapDeserializer::new(std::iter::empty::<((), ())>()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: MemberNames,
        visitor: V,
    ) -> Result<V::Value, ProbeResult> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: MemberNames,
        visitor: V,
    ) -> Result<V::Value, ProbeResult> {
        let name = names.get(self.candidate_index).or(names.last()).ok_or(ProbeResult::Failed)?;
        visitor.visit_enum(SampleVariant { sample: self, name })
    }
}

/// Gives a visitor a fixed number of sample elements.
struct SampleElements<'a> {
    sample: SampleDeserializer<'a>,
    remaining_count: usize,
}

impl<'de> de::SeqAccess<'de> for SampleElements<'_> {
    type Error = ProbeResult;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ProbeResult> {
        if self.remaining_count == 0 {
            return Ok(None);
        }
        self.remaining_count -= 1;
        self.sample.generator.generate_value(seed, self.sample.depth + 1).map(Some)
    }
}

/// Gives a visitor the enum variant `name` with sample content.
struct SampleVariant<'a> {
    sample: SampleDeserializer<'a>,
    name: &'static str,
}

impl<'de, 'a> de::EnumAccess<'de> for SampleVariant<'a> {
    type Error = ProbeResult;
    type Variant = SampleDeserializer<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, SampleDeserializer<'a>), ProbeResult> {
        Ok((seed.deserialize(BorrowedStrDeserializer::<ProbeResult>::new(self.name))?, self.sample))
    }
}

impl<'de> de::VariantAccess<'de> for SampleDeserializer<'_> {
    type Error = ProbeResult;

    fn unit_variant(self) -> Result<(), ProbeResult> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, ProbeResult> {
        self.generator.generate_value(seed, self.depth + 1)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, ProbeResult> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: MemberNames, visitor: V) -> Result<V::Value, ProbeResult> {
        self.deserialize_tuple(fields.len(), visitor)
    }
}
