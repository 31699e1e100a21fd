//! The `Deserialize` implementations of this crate's value types.
//!
//! Secrets and locations deserialize as newtype structs with reserved names. The deserializer recognizes those names,
//! and so finds these values at any depth of a user's type.

use std::fmt;

use serde_core::de::{self, Deserialize, Deserializer, Visitor};

use crate::value::{Input, Output, Secret, Size, StorageLocation};

pub(super) const SECRET_NEWTYPE_NAME: &str = "checkpoint_core::Secret";
pub(super) const LOCATION_NEWTYPE_NAME: &str = "checkpoint_core::StorageLocation";

/// Accepts a string, with or without a newtype struct around it.
struct NewtypeStringVisitor;

impl<'de> Visitor<'de> for NewtypeStringVisitor {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        String::deserialize(deserializer)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<String, E> {
        Ok(value.to_owned())
    }
}

/// The wrapper through which a `JobConfig` field reads a [`Secret`], which cannot be deserialized directly.
pub(crate) struct DeserializableSecret(pub(crate) Secret);

impl<'de> Deserialize<'de> for DeserializableSecret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = deserializer.deserialize_newtype_struct(SECRET_NEWTYPE_NAME, NewtypeStringVisitor)?;
        Ok(Self(Secret::new(value)))
    }
}

/// An unsatisfiable bound, which provides the compile error for deserializing a [`Secret`].
#[diagnostic::on_unimplemented(
    message = "serde cannot deserialize a `Secret`, because a literal secret in the binary would not be detected",
    label = "not a field of a `JobConfig`",
    note = "derive `JobConfig` instead of `Deserialize` for the struct that contains it"
)]
pub trait SecretInSerdeType {}

#[doc(hidden)]
impl<'de> Deserialize<'de> for Secret
where
    &'de Self: SecretInSerdeType,
{
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        unreachable!("no type implements `SecretInSerdeType`")
    }
}

macro_rules! deserialize_with_from_str {
    ($($type:ty => $newtype_name:expr),* $(,)?) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let value = deserializer.deserialize_newtype_struct($newtype_name, NewtypeStringVisitor)?;
                value.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

deserialize_with_from_str! {
    StorageLocation => LOCATION_NEWTYPE_NAME,
    Input => LOCATION_NEWTYPE_NAME,
    Output => LOCATION_NEWTYPE_NAME,
    Size => "Size",
}
