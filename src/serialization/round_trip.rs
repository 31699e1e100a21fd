//! Detects values that a format serializes without an error, but that would deserialize to a different value.
//!
//! The checker is a serializer that produces no output, so it compiles to nothing for a type that has no such values.

use std::fmt::{self, Display};

use serde::ser::{self, Serialize, Serializer};

/// Appends `value` to `output` as MessagePack. Fails if it would not deserialize to an equal value.
#[inline]
pub fn write_message_pack<T: Serialize>(value: &T, output: &mut Vec<u8>) -> Result<(), String> {
    let start = output.len();
    rmp_serde::encode::write_named(output, value).map_err(|error| error.to_string())?;
    // MessagePack loses information only where it writes nil.
    if output[start..].contains(&rmp::Marker::Null.to_u8()) {
        SerializationFormat::MessagePack.check_round_trip(value)
    } else {
        Ok(())
    }
}

/// A serialization format. Each one loses different information.
#[derive(Clone, Copy, PartialEq)]
pub enum SerializationFormat {
    /// Writes `Some` of a value that is serialized as nil exactly like `None`.
    MessagePack,
    /// Writes NaN and infinity as `null`.
    Json,
    /// The postcard encoding of keys. It has no field names, so a reader cannot detect a skipped field.
    Key,
}

impl SerializationFormat {
    /// Fails if a part of `value` would not survive a round trip. The error names the field.
    #[inline]
    pub fn check_round_trip<T: Serialize + ?Sized>(self, value: &T) -> Result<(), String> {
        match value.serialize(RoundTripChecker(self)) {
            Err(error @ RoundTripError { reason: Some(_), .. }) => Err(error.to_string()),
            _ => Ok(()),
        }
    }
}

#[derive(Debug)]
struct RoundTripError {
    /// `None` if the value's `Serialize` implementation failed. The real serializer reports that error.
    reason: Option<&'static str>,
    /// The innermost struct field that contains the value.
    field: Option<&'static str>,
}

fn reject_value<T>(reason: &'static str) -> Result<T, RoundTripError> {
    Err(RoundTripError { reason: Some(reason), field: None })
}

impl Display for RoundTripError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = self.field.map_or_else(|| "a value".to_owned(), |field| format!("the field `{field}`"));
        write!(formatter, "{subject} {}", self.reason.unwrap_or("cannot be serialized"))
    }
}

impl std::error::Error for RoundTripError {}

impl ser::Error for RoundTripError {
    fn custom<T: Display>(_message: T) -> Self {
        Self { reason: None, field: None }
    }
}

/// A serializer that only looks for values which its format cannot represent.
#[derive(Clone, Copy)]
struct RoundTripChecker(SerializationFormat);

/// `Ok(true)` if the value is serialized as nil.
type CheckResult = Result<bool, RoundTripError>;

/// Implements `Serializer` methods that cannot fail.
macro_rules! accept_values {
    ($($method:ident($($argument:ty),*) -> $ok:ty = $value:expr;)*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Result<$ok, RoundTripError> {
            Ok($value(self))
        }
    )*};
    ($($method:ident($argument:ty))*) => { accept_values! { $($method($argument) -> bool = |_| false;)* } };
}

impl Serializer for RoundTripChecker {
    type Ok = bool;
    type Error = RoundTripError;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    accept_values! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_unit_struct(&'static str)
    }

    accept_values! {
        serialize_none() -> bool = |_| true;
        serialize_unit() -> bool = |_| true;
        serialize_unit_variant(&'static str, u32, &'static str) -> bool = |_| false;
        serialize_seq(Option<usize>) -> Self = Self::from;
        serialize_tuple(usize) -> Self = Self::from;
        serialize_tuple_struct(&'static str, usize) -> Self = Self::from;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Self = Self::from;
        serialize_map(Option<usize>) -> Self = Self::from;
        serialize_struct(&'static str, usize) -> Self = Self::from;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Self = Self::from;
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        self.0 == SerializationFormat::Json
    }

    #[inline]
    fn serialize_f32(self, number: f32) -> CheckResult {
        self.serialize_f64(number.into())
    }

    #[inline]
    fn serialize_f64(self, number: f64) -> CheckResult {
        if self.0 == SerializationFormat::Json && !number.is_finite() {
            return reject_value(
                "is NaN or infinite, which JSON cannot represent; filter out such records, or use an `Option` that is \
                 `None` for these values",
            );
        }
        Ok(false)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> CheckResult {
        if value.serialize(self)? && self.0 == SerializationFormat::MessagePack {
            return reject_value(
                "is `Some` of something empty, such as `Some(Value::Null)` or `Some(None)`, which would be \
                 deserialized as `None`; use `None` instead, or distinguish the two with a tuple, as in \
                 `Option<(Value,)>`",
            );
        }
        Ok(false)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> CheckResult {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> CheckResult {
        value.serialize(self).map(|_| false)
    }

    #[inline]
    fn collect_str<T: Display + ?Sized>(self, _: &T) -> CheckResult {
        Ok(false)
    }
}

/// Implements serde's traits for sequences, maps and structs by checking each element.
macro_rules! impl_compound_serializers {
    ($($name:ident { $($method:ident)* })*) => {$(
        impl ser::$name for RoundTripChecker {
            type Ok = bool;
            type Error = RoundTripError;

            $(impl_compound_serializers!($method);)*

            #[inline]
            fn end(self) -> CheckResult {
                Ok(false)
            }
        }
    )*};
    (named_fields) => {
        #[inline]
        fn serialize_field<T: Serialize + ?Sized>(
            &mut self,
            name: &'static str,
            value: &T,
        ) -> Result<(), RoundTripError> {
            let add_field = |error: RoundTripError| RoundTripError { field: error.field.or(Some(name)), ..error };
            value.serialize(*self).map(drop).map_err(add_field)
        }

        #[inline]
        fn skip_field(&mut self, name: &'static str) -> Result<(), RoundTripError> {
            let reason = Some("of a key is omitted by `skip_serializing_if`, so the key could not be deserialized");
            if self.0 == SerializationFormat::Key { Err(RoundTripError { reason, field: Some(name) }) } else { Ok(()) }
        }
    };
    ($method:ident) => {
        #[inline]
        fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), RoundTripError> {
            value.serialize(*self).map(drop)
        }
    };
}

impl_compound_serializers! {
    SerializeSeq { serialize_element }
    SerializeTuple { serialize_element }
    SerializeTupleStruct { serialize_field }
    SerializeTupleVariant { serialize_field }
    SerializeMap { serialize_key serialize_value }
    SerializeStruct { named_fields }
    SerializeStructVariant { named_fields }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Serialize};
    use serde_json::{Value, json};

    use super::*;
    use crate::state::Data;

    #[derive(PartialEq, Serialize, Deserialize)]
    struct Newtype<T>(T);

    #[derive(PartialEq, Serialize, Deserialize)]
    struct Flattened<T> {
        #[serde(flatten)]
        fields: BTreeMap<String, T>,
    }

    #[derive(PartialEq, Serialize, Deserialize)]
    enum Variants<T> {
        One(T),
        Two(u128, T),
        Named { inner: T },
    }

    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Unit,
        Number(u8),
    }

    /// Returns whether `value` is rejected, and asserts that this happens if and only if a round trip changes it.
    fn is_rejected<T: Data + PartialEq>(value: T) -> bool {
        let mut bytes = Vec::new();
        let is_rejected = write_message_pack(&value, &mut bytes).is_err();
        assert_eq!(rmp_serde::from_slice::<T>(&bytes).unwrap() != value, is_rejected);
        is_rejected
    }

    /// Returns whether `value` is rejected inside each of five container types.
    fn check_in_containers<T: Data + PartialEq + Clone>(value: T) -> [bool; 5] {
        [
            is_rejected(Flattened { fields: [("a".to_owned(), value.clone())].into() }),
            is_rejected(Some(Variants::One(value.clone()))),
            is_rejected(Variants::Two(7, value.clone())),
            is_rejected(Variants::Named { inner: value.clone() }),
            is_rejected(Some((vec![Newtype(value)],))),
        ]
    }

    #[test]
    fn rejects_exactly_the_values_that_would_change() {
        for rejections in [
            check_in_containers(Some(Value::Null)),
            check_in_containers(Some(None::<u8>)),
            check_in_containers(Some(Untagged::Unit)),
        ] {
            assert_eq!(rejections, [true; 5]);
        }
        for rejections in [
            check_in_containers(None::<Value>),
            check_in_containers(Some(json!([null, 192]))),
            check_in_containers(Some(Untagged::Number(192))),
        ] {
            assert_eq!(rejections, [false; 5]);
        }
        assert!(is_rejected(Some(Newtype(Value::Null))));
    }
}
