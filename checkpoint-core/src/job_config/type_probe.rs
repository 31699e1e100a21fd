//! Determines the kind of a field's type during type checking, so that type aliases and renamed imports work.
//!
//! This emulates specialization. `TypeProbe<T>` has inherent items for the types that this crate knows. For any other
//! `T` their bounds are not satisfied, so the compiler selects the items of the same name in [`ProbeFallback`].

use std::collections::{BTreeMap, HashMap};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::time::Duration;

use serde_core::de::DeserializeOwned;

use super::reader::{ConfigReader, JobConfig};
use crate::deserialize::DeserializableSecret;
use crate::schema::{Field, FieldKind};
use crate::value::{Input, Output, Secret, Size, StorageLocation};

/// Provides `KIND`, `IS_OPTION`, `NESTED` and `read` for a field of type `T`.
pub struct TypeProbe<T>(PhantomData<T>);

/// A type whose [`FieldKind`] is not `Other`.
pub trait HasFieldKind {
    const KIND: FieldKind;
}

macro_rules! impl_has_field_kind {
    ($($kind:ident: $($type:ty),*;)*) => {$($(
        impl HasFieldKind for $type {
            const KIND: FieldKind = FieldKind::$kind;
        }
    )*)*};
}

impl_has_field_kind! {
    Bool: bool;
    U8: u8;
    U16: u16;
    U32: u32;
    U64: u64, usize;
    I8: i8;
    I16: i16;
    I32: i32;
    I64: i64, isize;
    Float: f32, f64;
    Duration: Duration;
    Size: Size;
    Text: String, PathBuf, Vec<String>;
    Secret: Secret, Vec<Secret>, HashMap<String, Secret>, BTreeMap<String, Secret>;
    Location: StorageLocation;
    Input: Input;
    Output: Output;
}

impl<T: JobConfig> HasFieldKind for T {
    const KIND: FieldKind = FieldKind::Nested;
}

impl<T: HasFieldKind> HasFieldKind for Option<T> {
    const KIND: FieldKind = T::KIND;
}

/// A `JobConfig`, or an `Option` of one, as the type of a field.
pub trait NestedConfig: Sized {
    const FIELDS: &'static [Field];

    fn read_nested(reader: &mut ConfigReader<'_>, field: &Field) -> Option<Self>;
}

impl<T: JobConfig> NestedConfig for T {
    const FIELDS: &'static [Field] = T::FIELDS;

    fn read_nested(reader: &mut ConfigReader<'_>, field: &Field) -> Option<Self> {
        reader.read_nested(field)
    }
}

impl<T: JobConfig> NestedConfig for Option<T> {
    const FIELDS: &'static [Field] = T::FIELDS;

    fn read_nested(reader: &mut ConfigReader<'_>, field: &Field) -> Option<Self> {
        if reader.is_set(field) { reader.read_nested(field).map(Some) } else { Some(None) }
    }
}

impl<T: HasFieldKind> TypeProbe<T> {
    /// The kind of `T`.
    pub const KIND: FieldKind = T::KIND;
}

impl<T> TypeProbe<Option<T>> {
    /// Whether the type is an `Option`.
    pub const IS_OPTION: bool = true;
}

impl<T: NestedConfig> TypeProbe<T> {
    /// The fields of `T`.
    pub const NESTED: &'static [Field] = T::FIELDS;

    /// Reads a `field` of type `T`.
    pub fn read(reader: &mut ConfigReader<'_>, field: &Field) -> Option<T> {
        T::read_nested(reader, field)
    }
}

/// Implements `read` for a `$type` that contains secrets, and for an `Option` of it, by deserializing a `$proxy`.
///
/// `Secret` itself cannot be deserialized. Otherwise a type of kind `Other` could contain one, and a literal value
/// for it would not be detected at compile time.
macro_rules! impl_secret_probes {
    ($($type:ty: $proxy:ty => $convert:expr;)*) => {$(
        impl TypeProbe<$type> {
            /// Reads a `field` of this type.
            pub fn read(reader: &mut ConfigReader<'_>, field: &Field) -> Option<$type> {
                reader.read_value::<$proxy>(field).map($convert)
            }
        }

        impl TypeProbe<Option<$type>> {
            /// Reads a `field` of this type.
            pub fn read(reader: &mut ConfigReader<'_>, field: &Field) -> Option<Option<$type>> {
                reader.read_value::<Option<$proxy>>(field).map(|value| value.map($convert))
            }
        }
    )*};
}

impl_secret_probes! {
    Secret: DeserializableSecret => |secret| secret.0;
    Vec<Secret>: Vec<DeserializableSecret> => |secrets| secrets.into_iter().map(|secret| secret.0).collect();
    HashMap<String, Secret>: BTreeMap<String, DeserializableSecret> => convert_secret_map;
    BTreeMap<String, Secret>: BTreeMap<String, DeserializableSecret> => convert_secret_map;
}

fn convert_secret_map<M: FromIterator<(String, Secret)>>(secrets: BTreeMap<String, DeserializableSecret>) -> M {
    secrets.into_iter().map(|(key, secret)| (key, secret.0)).collect()
}

/// A type that can be deserialized from one setting. This trait replaces serde's compile error with a specific one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from a setting",
    label = "not a setting's type",
    note = "derive `serde::Deserialize` for it, or `JobConfig` to make each of its fields a setting"
)]
pub trait FieldValue: Sized {
    fn read_value(reader: &mut ConfigReader<'_>, field: &Field) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> FieldValue for T {
    fn read_value(reader: &mut ConfigReader<'_>, field: &Field) -> Option<Self> {
        reader.read_value(field)
    }
}

/// The items of `TypeProbe<T>` for a `T` to which the inherent item of the same name does not apply.
pub trait ProbeFallback<T> {
    /// The kind of `T`.
    const KIND: FieldKind = FieldKind::Other;
    /// Whether `T` is an `Option`.
    const IS_OPTION: bool = false;
    /// The fields of `T`.
    const NESTED: &'static [Field] = &[];

    /// Reads a `field` of type `T`.
    fn read(reader: &mut ConfigReader<'_>, field: &Field) -> Option<T>
    where
        T: FieldValue,
    {
        T::read_value(reader, field)
    }
}

impl<T> ProbeFallback<T> for TypeProbe<T> {}
