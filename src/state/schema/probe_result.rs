//! The result of a probe. It is a serde error type, so that it can abort a `Deserialize` implementation at any depth.

use std::fmt::{self, Display};

use serde::de;

/// The names of a struct's fields or of an enum's variants, including aliases.
pub type MemberNames = &'static [&'static str];

/// What a `Deserialize` implementation requested at the end of a probe's path, or the error that it returned.
#[derive(Debug)]
pub enum ProbeResult {
    /// A primitive type, with the name that the schema stores for it.
    Primitive(String),
    /// A call of `deserialize_any`, which means that the type has no fixed structure.
    Any,
    /// A field name. As a map key, this indicates a struct with `#[serde(flatten)]`.
    Identifier,
    Option,
    /// A sequence, with the name of its Rust type.
    Seq(&'static str),
    /// A map, with the name of its Rust type.
    Map(&'static str),
    /// A struct or an enum. `visitor_type` distinguishes the instances of a generic type.
    Named {
        name: &'static str,
        visitor_type: &'static str,
        body: TypeBody,
    },
    /// A tuple, or the content of an enum variant.
    Anonymous(TypeBody),
    MissingField(&'static str),
    DuplicateField(&'static str),
    /// A number that is equal for all names of one enum variant.
    VariantId(u64),
    /// Any other error.
    Failed,
}

/// The structure of a compound type.
#[derive(Debug, Clone, Copy)]
pub enum TypeBody {
    Newtype,
    /// A tuple with this number of elements.
    Tuple(usize),
    Struct(MemberNames),
    Enum(MemberNames),
}

impl Display for ProbeResult {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the type is being traced")
    }
}

impl std::error::Error for ProbeResult {}

impl de::Error for ProbeResult {
    fn custom<T: Display>(_message: T) -> Self {
        Self::Failed
    }

    fn missing_field(field: &'static str) -> Self {
        Self::MissingField(field)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::DuplicateField(field)
    }
}
