//! A deserializer that steers a `Deserialize` implementation along one path, and aborts it to report which type it
//! requests there.
//!
//! No probe needs to produce a complete value, so a nested type that validates its input does not prevent the tracing
//! of the other fields.

use std::any::type_name;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::probe_result::{MemberNames, ProbeResult, TypeBody};
use super::sample::SampleGenerator;

/// One step of the path from a type to one of its nested types.
#[derive(Clone)]
pub enum PathStep {
    /// Selects a tuple element, a map's key (0) or value (1), or the only nested type (0) of any other type.
    Index(usize),
    /// Selects a field or a variant.
    Member(&'static str),
    /// Supplies sample values for exactly these fields of a struct, to observe which error the struct returns.
    SupplyFields(Vec<&'static str>),
    /// Supplies this variant name to an enum, to observe which variant it selects.
    IdentifyVariant(&'static str),
}

/// Returns the name of a Rust type without its module path and generic arguments.
pub fn shorten_type_name(name: &str) -> &str {
    name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(name)
}

/// A deserializer that follows `path`, and then fails with a description of the request that it receives.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub path: &'a [PathStep],
    pub samples: &'a SampleGenerator,
}

impl<'a> Probe<'a> {
    /// Returns the next step and the probe for the remaining path. At the end of the path, fails with `request`.
    fn take_step(self, request: ProbeResult) -> Result<(&'a PathStep, Self), ProbeResult> {
        let (step, path) = self.path.split_first().ok_or(request)?;
        Ok((step, Self { path, ..self }))
    }

    /// Returns the accessor for the next step into a compound type. At the end of the path, fails with `request`.
    fn enter_compound(self, request: ProbeResult) -> Result<CompoundAccess<'a>, ProbeResult> {
        self.take_step(request).map(|(step, probe)| CompoundAccess { step, probe, supplied_count: 0 })
    }
}

/// Describes the request for the struct or enum `name` with the visitor `V`.
fn describe_named_type<V>(name: &'static str, body: TypeBody) -> ProbeResult {
    ProbeResult::Named { name, visitor_type: type_name::<V>(), body }
}

/// Implements `Deserializer` methods that report a primitive type.
macro_rules! report_primitives {
    ($($method:ident $name:literal)*) => {$(
        fn $method<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, ProbeResult> {
            Err(ProbeResult::Primitive($name.to_owned()))
        }
    )*};
}

/// Reports a type `T` that is stored as `encoding`, "string" or "bytes". If `T` has rejected an arbitrary input, as a
/// date does, the schema includes its name, so that two such types are not considered compatible.
fn report_encoded_type<T>(encoding: &str, visit_result: Result<T, ProbeResult>) -> Result<T, ProbeResult> {
    Err(ProbeResult::Primitive(match visit_result {
        Ok(_) => encoding.to_owned(),
        Err(_) => format!("{} as {encoding}", shorten_type_name(type_name::<T>())),
    }))
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = ProbeResult;

    report_primitives! {
        deserialize_bool "bool" deserialize_char "char" deserialize_unit "()"
        deserialize_f32 "f32" deserialize_f64 "f64"
        deserialize_i8 "i8" deserialize_i16 "i16" deserialize_i32 "i32" deserialize_i64 "i64" deserialize_i128 "i128"
        deserialize_u8 "u8" deserialize_u16 "u16" deserialize_u32 "u32" deserialize_u64 "u64" deserialize_u128 "u128"
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, ProbeResult> {
        Err(ProbeResult::Any)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, ProbeResult> {
        Err(ProbeResult::Any)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, ProbeResult> {
        Err(ProbeResult::Identifier)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        report_encoded_type("string", visitor.visit_str("any text"))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        report_encoded_type("bytes", visitor.visit_bytes(b"any bytes"))
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _visitor: V,
    ) -> Result<V::Value, ProbeResult> {
        Err(ProbeResult::Primitive("unit struct".to_owned()))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        visitor.visit_some(self.take_step(ProbeResult::Option)?.1)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ProbeResult> {
        visitor.visit_newtype_struct(self.take_step(describe_named_type::<V>(name, TypeBody::Newtype))?.1)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        visitor.visit_seq(self.enter_compound(ProbeResult::Seq(type_name::<V::Value>()))?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, ProbeResult> {
        visitor.visit_seq(self.enter_compound(ProbeResult::Anonymous(TypeBody::Tuple(length)))?)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, ProbeResult> {
        visitor.visit_seq(self.enter_compound(describe_named_type::<V>(name, TypeBody::Tuple(length)))?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ProbeResult> {
        visitor.visit_map(self.enter_compound(ProbeResult::Map(type_name::<V::Value>()))?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: MemberNames,
        visitor: V,
    ) -> Result<V::Value, ProbeResult> {
        let access = self.enter_compound(describe_named_type::<V>(name, TypeBody::Struct(fields)))?;
        // Success becomes `Failed`, so that a missing field of an enclosing struct is not attributed to this struct.
        visitor.visit_map(access).and(Err(ProbeResult::Failed))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        names: MemberNames,
        visitor: V,
    ) -> Result<V::Value, ProbeResult> {
        visitor.visit_enum(self.enter_compound(describe_named_type::<V>(name, TypeBody::Enum(names)))?)
    }
}

/// Gives a visitor access to the element that `step` selects, after sample values for the preceding elements.
struct CompoundAccess<'a> {
    step: &'a PathStep,
    /// The probe for the selected element.
    probe: Probe<'a>,
    supplied_count: usize,
}

impl CompoundAccess<'_> {
    fn supply_value<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, ProbeResult> {
        self.supplied_count += 1;
        match self.step {
            PathStep::Index(index) if self.supplied_count > *index => seed.deserialize(self.probe),
            PathStep::Member(_) | PathStep::IdentifyVariant(_) => seed.deserialize(self.probe),
            PathStep::Index(_) | PathStep::SupplyFields(_) => self.probe.samples.generate_value(seed, 0),
        }
    }

    fn next_member_name<'de>(&self) -> Option<BorrowedStrDeserializer<'de, ProbeResult>> {
        let name = match self.step {
            PathStep::Index(_) => None,
            PathStep::Member(name) | PathStep::IdentifyVariant(name) => (self.supplied_count == 0).then_some(*name),
            PathStep::SupplyFields(names) => names.get(self.supplied_count).copied(),
        };
        name.map(BorrowedStrDeserializer::new)
    }
}

impl<'de> de::SeqAccess<'de> for CompoundAccess<'_> {
    type Error = ProbeResult;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ProbeResult> {
        self.supply_value(seed).and_then(|element| match self.step {
            PathStep::Index(index) if self.supplied_count <= *index => Ok(Some(element)),
            _ => Err(ProbeResult::Failed),
        })
    }
}

impl<'de> de::MapAccess<'de> for CompoundAccess<'_> {
    type Error = ProbeResult;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ProbeResult> {
        match self.step {
            PathStep::Index(_) => de::SeqAccess::next_element_seed(self, seed),
            _ => self.next_member_name().map(|name| seed.deserialize(name)).transpose(),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, ProbeResult> {
        self.supply_value(seed)
    }
}

impl<'de, 'a> de::EnumAccess<'de> for CompoundAccess<'a> {
    type Error = ProbeResult;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Probe<'a>), ProbeResult> {
        let variant = seed.deserialize(self.next_member_name().ok_or(ProbeResult::Failed)?)?;
        match self.step {
            // Serde's derive maps each name to a `__Field` enum that has one variant for each variant of the type.
            // The identifier type of a handwritten implementation is unknown.
            PathStep::IdentifyVariant(_) if type_name::<S::Value>().ends_with("::__Field") => {
                Err(ProbeResult::VariantId(
                    BuildHasherDefault::<DefaultHasher>::new().hash_one(std::mem::discriminant(&variant)),
                ))
            }
            PathStep::IdentifyVariant(_) => Err(ProbeResult::Failed),
            _ => Ok((variant, self.probe)),
        }
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = ProbeResult;

    fn unit_variant(self) -> Result<(), ProbeResult> {
        Err(ProbeResult::Primitive("empty".to_owned()))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, ProbeResult> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, ProbeResult> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: MemberNames, visitor: V) -> Result<V::Value, ProbeResult> {
        visitor
            .visit_map(self.enter_compound(ProbeResult::Anonymous(TypeBody::Struct(fields)))?)
            .and(Err(ProbeResult::Failed))
    }
}
