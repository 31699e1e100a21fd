//! The description of a config field, which `#[derive(JobConfig)]` generates.

use super::field_kind::FieldKind;

/// The description of one field of a [`JobConfig`](crate::JobConfig).
#[derive(Debug, Clone, Copy)]
pub struct Field {
    /// The setting name, relative to the enclosing struct.
    pub key: &'static str,
    /// The field's doc comment.
    pub help: &'static str,
    /// The field's type, without any `Option`.
    pub kind: FieldKind,
    /// Whether the field is an `Option`.
    pub is_option: bool,
    /// The value of `#[config(default = ..)]`, as an unparsed string.
    pub default: Option<&'static str>,
    /// Whether the field has `#[config(default)]`, which uses the `Default` implementation of its type.
    pub has_type_default: bool,
    /// The value of `#[config(range = ..)]`.
    pub range: Option<FieldRange>,
    /// The fields of the field's type, if that is a `JobConfig`.
    pub nested: &'static [Field],
}

impl Field {
    /// Returns whether some layer must set the field.
    pub const fn is_required(&self) -> bool {
        !self.is_option && !self.has_type_default && self.default.is_none()
    }

    /// Returns whether the field has no range, or a range whose unit matches the field's type.
    pub const fn is_range_compatible(&self) -> bool {
        match self.range {
            Some(range) => range.unit.equals(self.kind) || (range.unit.is_number() && self.kind.is_number()),
            None => true,
        }
    }

    /// Returns whether the field's type may be a map or a struct, whose keys can be set as `<field>.<subkey>`.
    pub(super) const fn accepts_subkeys(&self) -> bool {
        matches!(self.kind, FieldKind::Other | FieldKind::Secret)
    }
}

/// The inclusive range of values that a field allows. Durations are in seconds, and sizes are in bytes.
#[derive(Debug, Clone, Copy)]
pub struct FieldRange {
    /// The minimum value.
    pub min: f64,
    /// The maximum value.
    pub max: f64,
    /// The type of the bounds: [`FieldKind::Float`] for any number, [`FieldKind::Duration`] or [`FieldKind::Size`].
    pub unit: FieldKind,
    /// The range as a phrase for help and error messages, such as "from 1 to 10".
    pub description: &'static str,
}

impl FieldRange {
    pub(crate) const fn contains(&self, quantity: f64) -> bool {
        self.min <= quantity && quantity <= self.max
    }
}
