//! Formatting that the reports share.

use crate::options::{DefaultValue, Setting, ValueType};
use crate::schema::FieldKind;

/// How users write the value of a built-in setting or a config field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueSyntax {
    /// A boolean, which is unquoted in TOML and optional after its flag.
    Bool,
    /// A number, which is unquoted in TOML.
    Number,
    /// A secret, which must be written as a reference in a flag or a profile file.
    Secret,
    /// Any other value, which is a string in TOML.
    String,
}

impl From<ValueType> for ValueSyntax {
    fn from(value_type: ValueType) -> Self {
        match value_type {
            ValueType::Bool => Self::Bool,
            ValueType::Integer { .. } => Self::Number,
            _ if value_type.is_secret() => Self::Secret,
            _ => Self::String,
        }
    }
}

impl From<FieldKind> for ValueSyntax {
    fn from(kind: FieldKind) -> Self {
        match kind {
            FieldKind::Bool => Self::Bool,
            FieldKind::Secret => Self::Secret,
            _ if kind.is_number() => Self::Number,
            _ => Self::String,
        }
    }
}

/// Describes the default of `setting` in Markdown. Returns `None` if it has no default.
pub(super) fn format_default(setting: &Setting) -> Option<String> {
    match setting.default {
        DefaultValue::Constant(value) => Some(format!("`{value}`")),
        DefaultValue::EnvironmentVariables(variables) => {
            let references: Vec<String> = variables.iter().map(|variable| format!("`${variable}`")).collect();
            Some(references.join(" or "))
        }
        DefaultValue::Computed(description) => Some(description.to_owned()),
        DefaultValue::NoDefault => None,
    }
}

/// Wraps `text` at whitespace into lines of at most `width` characters. A longer word is not split.
fn wrap_text(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => {
                line.push(' ');
                line.push_str(word);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Formats `text` as `#` comment lines, each with at most `width` characters of `text`.
pub(crate) fn format_comment(text: &str, width: usize) -> String {
    wrap_text(text, width).iter().map(|line| format!("# {line}\n")).collect()
}
