//! Checks that run in `const` evaluation, while a job compiles.
//!
//! The `#[stream_job]` macro cannot see the config struct or the enabled Cargo features. It therefore validates each
//! value as every [`FieldKind`] and emits all results. These functions select the result for the field's actual kind.

use super::const_string::ConstString;
use super::field::Field;
use super::field_kind::FieldKind;
use crate::key;
use crate::options::{JAVA_PATH_KEYS, RESERVED_FLAG_NAMES, SETTINGS};

/// The result of validating a value as one [`FieldKind`].
pub enum ConstCheck {
    /// The value is invalid, with this error message.
    Invalid(&'static str),
    /// The value is this number, or this many seconds or bytes. It must be within the field's range.
    Quantity(f64),
    /// The value requires the Cargo feature that is named first. The second string is the error message.
    RequiresFeature(&'static str, &'static str),
}

/// A value that is written in the attribute, in a profile file or as a field's default.
pub struct LiteralValue {
    /// The setting name.
    pub key: &'static str,
    /// The unparsed value.
    pub value: &'static str,
    /// The prefix of an error message: `file:line: `, or empty.
    pub location_prefix: &'static str,
    /// The help text if no field has a name similar to `key`, or `None` if an unknown key is not an error.
    pub unknown_key_help: Option<&'static str>,
    /// The validation results. A kind that is not listed accepts the value.
    pub checks: &'static [(FieldKind, ConstCheck)],
}

impl LiteralValue {
    /// Returns the error message for this value, if it is invalid with the config's `fields` and enabled `features`.
    pub const fn find_error(&self, fields: &'static [Field], features: &[&str]) -> Option<ConstString> {
        let Some(field) = find_field(fields, self.key) else {
            return self.find_unknown_key_error(fields);
        };
        if field.is_option && self.value.is_empty() {
            return None;
        }
        let mut index = 0;
        while index < self.checks.len() {
            let (kind, check) = &self.checks[index];
            if kind.equals(field.kind)
                && let Some(reason) = self.evaluate_check(check, field, features)
            {
                return Some(ConstString::concat(&[
                    self.location_prefix,
                    "invalid `",
                    self.key,
                    "`: ",
                    reason.as_str(),
                ]));
            }
            index += 1;
        }
        None
    }

    /// Returns the reason if `check` fails for `field`.
    const fn evaluate_check(&self, check: &ConstCheck, field: &Field, features: &[&str]) -> Option<ConstString> {
        match (check, field.range) {
            (ConstCheck::Invalid(message), _) => Some(ConstString::concat(&[message])),
            (ConstCheck::RequiresFeature(feature, message), _) if !has_feature(features, feature) => {
                Some(ConstString::concat(&[message]))
            }
            (ConstCheck::Quantity(quantity), Some(range)) if !range.contains(*quantity) => {
                Some(ConstString::concat(&[
                    "`",
                    self.value,
                    "` is out of range\nhelp: use a value ",
                    range.description,
                ]))
            }
            _ => None,
        }
    }

    const fn find_unknown_key_error(&self, fields: &[Field]) -> Option<ConstString> {
        let Some(help) = self.unknown_key_help else {
            return None;
        };
        let prefix = ConstString::concat(&[self.location_prefix, "unknown setting `", self.key, "`\nhelp: "]);
        Some(match find_closest_field(fields, "", self.key) {
            Some((_, suggestion)) => {
                ConstString::concat(&[prefix.as_str(), "did you mean `", suggestion.as_str(), "`?"])
            }
            None => ConstString::concat(&[prefix.as_str(), help]),
        })
    }
}

/// Returns whether `features` contains `feature`.
pub const fn has_feature(features: &[&str], feature: &str) -> bool {
    match features {
        [first, rest @ ..] => key::keys_equal(first, feature) || has_feature(rest, feature),
        [] => false,
    }
}

/// Returns the field called `name`, or else the field of which `name` is a subkey.
const fn find_field(fields: &'static [Field], name: &str) -> Option<&'static Field> {
    let mut subkey_owner = None;
    let mut index = 0;
    while index < fields.len() {
        let field = &fields[index];
        match key::strip_key_prefix(name, field.key) {
            None if key::keys_equal(name, field.key) && !field.kind.equals(FieldKind::Nested) => return Some(field),
            None => {}
            Some(_) if field.accepts_subkeys() => subkey_owner = Some(field),
            Some(nested_name) => {
                if let Some(nested_field) = find_field(field.nested, nested_name) {
                    return Some(nested_field);
                }
            }
        }
        index += 1;
    }
    subkey_owner
}

/// Returns the edit distance and the full name of the field that `name` is most likely a misspelling of.
///
/// `prefix` is the full name of the struct that has `fields`, followed by a dot. It is empty at the top level.
pub(super) const fn find_closest_field(fields: &[Field], prefix: &str, name: &str) -> Option<(usize, ConstString)> {
    let mut closest: Option<(usize, ConstString)> = None;
    let mut index = 0;
    while index < fields.len() {
        let field = &fields[index];
        let full_name = ConstString::concat(&[prefix, field.key]);
        let candidate = if field.kind.equals(FieldKind::Nested) {
            find_closest_field(field.nested, ConstString::concat(&[full_name.as_str(), "."]).as_str(), name)
        } else if let Some(distance) = key::bounded_edit_distance(name, full_name.as_str()) {
            Some((distance, full_name))
        } else {
            None
        };
        match (&candidate, &closest) {
            (Some((distance, _)), Some((min_distance, _))) if *distance < *min_distance => closest = candidate,
            (Some(_), None) => closest = candidate,
            _ => {}
        }
        index += 1;
    }
    closest
}

/// Returns what the binary may embed of a `(line, key, value)` entry from a `.properties` file.
///
/// The entry is kept if it sets a field. If its key is a likely misspelling of a field, only the value is removed, so
/// that the job can warn at start-up. Any other entry is emptied, because it may be another program's secret.
pub const fn filter_properties_entry(
    fields: &'static [Field],
    entry: (u32, &'static str, &'static str),
) -> (u32, &'static str, &'static str) {
    let (line_number, key, _) = entry;
    if find_field(fields, key).is_some() {
        entry
    } else if find_closest_field(fields, "", key).is_some() {
        (line_number, key, "")
    } else {
        (0, "", "")
    }
}

/// Returns an error message for the first of `fields` that has the name of a built-in setting or flag.
///
/// `prefix` is the full name of the struct that has `fields`, followed by a dot. It is empty at the top level.
pub const fn find_reserved_name(fields: &[Field], prefix: &str) -> Option<ConstString> {
    let mut index = 0;
    while index < fields.len() {
        let field = &fields[index];
        let full_name = ConstString::concat(&[prefix, field.key]);
        if field.kind.equals(FieldKind::Nested) {
            let nested_prefix = ConstString::concat(&[full_name.as_str(), "."]);
            if let Some(message) = find_reserved_name(field.nested, nested_prefix.as_str()) {
                return Some(message);
            }
        } else if is_reserved_name(full_name.as_str()) {
            return Some(ConstString::concat(&[
                "the config field `",
                full_name.as_str(),
                "` has the name of a built-in setting or option\n",
                "help: rename the field, or give it another name with `#[config(key = \"...\")]`",
            ]));
        }
        index += 1;
    }
    None
}

/// Compares environment variable names, because `a.b` and `a_b` would be set by the same variable.
const fn is_reserved_name(name: &str) -> bool {
    // `SETTINGS` is the longest of the three lists, so one loop covers them all.
    let mut index = 0;
    while index < SETTINGS.len() {
        if key::variable_names_equal(name, SETTINGS[index].name)
            || (index < RESERVED_FLAG_NAMES.len() && key::variable_names_equal(name, RESERVED_FLAG_NAMES[index]))
            || (index < JAVA_PATH_KEYS.len() && key::variable_names_equal(name, JAVA_PATH_KEYS[index].0))
        {
            return true;
        }
        index += 1;
    }
    key::strip_key_prefix(name, "kafka.client").is_some() || key::strip_key_prefix(name, "kafka.for").is_some()
}
