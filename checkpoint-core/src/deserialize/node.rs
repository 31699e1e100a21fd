//! The value of a setting as a tree of strings, lists and tables.

use std::collections::BTreeMap;

use toml::de::DeValue;

use crate::files::nesting::MAX_NESTING_DEPTH;
use crate::files::toml::{format_inline_value, parse_inline_value};
use crate::value::BadValue;

/// The value of a setting, or an element of it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Node {
    /// The setting has no value.
    Missing,
    /// An unparsed string, which can be deserialized as any type, including a list or table.
    Raw(String),
    /// A quoted string in a list or table. It is never parsed as a list or table itself.
    Quoted(String),
    List(Vec<Node>),
    /// The keys may contain dots.
    Table(BTreeMap<String, Node>),
}

impl Node {
    /// Merges the `value` of a setting such as `labels` with the values of its `subkeys`, such as `labels.team`.
    ///
    /// `subkeys` are relative to the setting's name, and override the same keys in `value`.
    pub(crate) fn from_value_and_subkeys(value: Option<&str>, subkeys: &[(&str, &str)]) -> Result<Self, BadValue> {
        let node = value.map_or(Self::Missing, |value| Self::Raw(value.to_owned()));
        if subkeys.is_empty() {
            return Ok(node);
        }
        let mut table = if node == Self::Missing { BTreeMap::new() } else { node.into_table()? };
        table.extend(subkeys.iter().map(|&(key, value)| (key.to_owned(), Self::Raw(value.to_owned()))));
        Ok(Self::Table(table))
    }

    fn from_toml(value: &DeValue<'_>) -> Self {
        match value {
            DeValue::String(string) => Self::Quoted(string.to_string()),
            DeValue::Array(items) => Self::List(items.iter().map(|item| Self::from_toml(item.get_ref())).collect()),
            DeValue::Table(table) => Self::Table(
                table.iter().map(|(key, item)| (key.get_ref().to_string(), Self::from_toml(item.get_ref()))).collect(),
            ),
            scalar => Self::Raw(format_inline_value(scalar)),
        }
    }

    /// Returns the string of a scalar node.
    pub(super) fn as_scalar(&self) -> Result<&str, BadValue> {
        match self {
            Self::Raw(string) | Self::Quoted(string) => Ok(string),
            Self::Missing => Err(BadValue::new("the value is missing")),
            Self::List(_) | Self::Table(_) => {
                Err(BadValue::new("expected a single value, found a list or table").help("give one value"))
            }
        }
    }

    /// Returns the items of a list that is written as `[1, 2]` or `1,2`.
    pub(super) fn into_list(self) -> Result<Vec<Self>, BadValue> {
        match self.parse_inline_toml()? {
            Self::List(items) => Ok(items),
            // A string in brackets is a malformed list. An IPv6 address also starts with `[`, but ends with its port.
            Self::Raw(string) if !(string.trim().starts_with('[') && string.trim().ends_with(']')) => {
                let items = string.split(',').map(str::trim).filter(|item| !item.is_empty());
                Ok(items.map(|item| Self::Raw(item.to_owned())).collect())
            }
            _ => Err(BadValue::new("the value is not a list").help(r#"write `a,b` or `["a", "b"]`"#)),
        }
    }

    /// Returns the entries of a table that is written as `{ a = 1 }` or set through subkeys.
    pub(super) fn into_table(self) -> Result<BTreeMap<String, Self>, BadValue> {
        match self.parse_inline_toml()? {
            Self::Table(table) => Ok(table),
            _ => Err(BadValue::new("the value is not a table")
                .help(r#"write `{ key = "value" }`, or set each key as `<name>.<key>`"#)),
        }
    }

    /// Parses a raw string in TOML's inline syntax into a list or table. Returns any other node unchanged.
    pub(super) fn parse_inline_toml(self) -> Result<Self, BadValue> {
        if let Self::Raw(string) = &self
            && string.trim_start().starts_with(['[', '{'])
            && let Some(value) = parse_inline_value(string.trim())?
        {
            return Ok(Self::from_toml(&value));
        }
        Ok(self)
    }
}

/// Moves each key `a.b` of `table` to the key `b` of a nested table `a`, unless `is_literal_key` returns true for it.
pub(super) fn nest_dotted_keys(
    table: BTreeMap<String, Node>,
    is_literal_key: impl Fn(&str) -> bool,
) -> Result<BTreeMap<String, Node>, BadValue> {
    let mut nested = BTreeMap::new();
    for (key, node) in table {
        if !is_literal_key(&key)
            && key.matches('.').count() < MAX_NESTING_DEPTH
            && let Some((outer_key, inner_key)) = key.split_once('.')
        {
            let mut inner = nested.remove(outer_key).map_or(Ok(BTreeMap::new()), Node::into_table)?;
            inner.insert(inner_key.to_owned(), node);
            nested.insert(outer_key.to_owned(), Node::Table(inner));
        } else {
            nested.insert(key, node);
        }
    }
    Ok(nested)
}
