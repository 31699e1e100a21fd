//! The types of config fields whose values can be validated without access to the Rust type.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::value::requirements::LocationRequirements;
use crate::value::{BadValue, Input, Output, Size, StorageLocation, parse_duration, reference, scalar, url};

/// The type of a config field, without any `Option`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the undocumented variants are named after their types")]
pub enum FieldKind {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    Float,
    Duration,
    Size,
    /// A `String`, a `PathBuf` or a list of strings.
    Text,
    /// A `Secret`, or a list or map of secrets.
    Secret,
    /// A `StorageLocation`.
    Location,
    Input,
    Output,
    /// A struct that derives `JobConfig`.
    Nested,
    /// Any other type that implements `Deserialize`.
    Other,
}

impl FieldKind {
    /// All kinds that have a value, which is all except `Nested`.
    pub const ALL: [Self; 18] = {
        use FieldKind::*;
        [
            Bool, U8, U16, U32, U64, I8, I16, I32, I64, Float, Duration, Size, Text, Secret, Location, Input, Output,
            Other,
        ]
    };

    /// Returns the placeholder for the value in `--help`, such as `DURATION`. It is for display only.
    pub const fn label(self) -> &'static str {
        match self {
            Self::Bool => "BOOL",
            Self::Duration => "DURATION",
            Self::Size => "SIZE",
            Self::Text => "TEXT",
            Self::Secret => "SECRET",
            Self::Location | Self::Input | Self::Output => "LOCATION",
            Self::Nested | Self::Other => "VALUE",
            _ => "NUMBER",
        }
    }

    /// `PartialEq::eq` is not `const`.
    pub(super) const fn equals(self, other: Self) -> bool {
        self as u8 == other as u8
    }

    pub(crate) const fn is_number(self) -> bool {
        use FieldKind::*;
        matches!(self, U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64 | Float)
    }

    pub(crate) fn is_location(self) -> bool {
        matches!(self, Self::Location | Self::Input | Self::Output)
    }

    /// Returns the URL schemes that a location of this kind may have.
    pub(crate) fn url_schemes(self) -> &'static [&'static str] {
        if self == Self::Location { url::STORAGE_SCHEMES } else { url::CONNECTOR_SCHEMES }
    }

    /// Validates `input`. For a number, a duration or a size, returns the quantity to compare with the field's range.
    pub fn validate(self, input: &str) -> Result<Option<f64>, BadValue> {
        let quantity = match self {
            Self::U8 => parse_integer_as_float(input, u8::MIN..=u8::MAX),
            Self::U16 => parse_integer_as_float(input, u16::MIN..=u16::MAX),
            Self::U32 => parse_integer_as_float(input, u32::MIN..=u32::MAX),
            Self::U64 => parse_integer_as_float(input, u64::MIN..=u64::MAX),
            Self::I8 => parse_integer_as_float(input, i8::MIN..=i8::MAX),
            Self::I16 => parse_integer_as_float(input, i16::MIN..=i16::MAX),
            Self::I32 => parse_integer_as_float(input, i32::MIN..=i32::MAX),
            Self::I64 => parse_integer_as_float(input, i64::MIN..=i64::MAX),
            Self::Float => scalar::parse_float(input),
            Self::Duration => parse_duration(input).map(|duration| duration.as_secs_f64()),
            Self::Size => input.parse::<Size>().map(|size| size.bytes() as f64),
            Self::Bool => return scalar::parse_bool(input).map(|_| None),
            Self::Location => return input.parse::<StorageLocation>().map(|_| None),
            Self::Input => return input.parse::<Input>().map(|_| None),
            Self::Output => return input.parse::<Output>().map(|_| None),
            Self::Text | Self::Secret | Self::Nested | Self::Other => return Ok(None),
        };
        quantity.map(Some)
    }

    /// Validates a value that is compiled into the binary, and rejects a literal secret.
    ///
    /// A value that contains references is only partly validated, because they are expanded at start-up.
    pub fn validate_literal(self, input: &str) -> Result<Option<f64>, BadValue> {
        if self.is_location() {
            reference::validate_references(input)?;
            url::validate_unexpanded_location(input, self.url_schemes())?;
        }
        if reference::has_literal_secret(input, self == Self::Secret) {
            return Err(reference::literal_secret_error());
        }
        if reference::has_reference(input) { Ok(None) } else { self.validate(input) }
    }

    /// Returns the Cargo feature that the value `input` requires, and the error to report if that feature is disabled.
    pub fn find_required_feature(self, input: &str) -> Option<(&'static str, BadValue)> {
        if self.is_location() { LocationRequirements::from_location(input).find_required_feature() } else { None }
    }
}

fn parse_integer_as_float<T>(input: &str, range: RangeInclusive<T>) -> Result<f64, BadValue>
where
    T: FromStr + PartialOrd + Display + Into<i128>,
{
    scalar::parse_integer(input, range).map(|integer| integer.into() as f64)
}
