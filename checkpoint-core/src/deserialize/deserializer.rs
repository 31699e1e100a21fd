//! A serde `Deserializer` over a [`Node`].

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;

use serde_core::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde_core::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use super::node::{Node, nest_dotted_keys};
use super::value_types::{LOCATION_NEWTYPE_NAME, SECRET_NEWTYPE_NAME};
use crate::key;
use crate::value::{BadValue, format_choices, parse_duration, scalar};

/// The strings that were deserialized as secrets or as locations, at any depth of a value.
#[derive(Default)]
pub(crate) struct CollectedValues {
    pub(crate) secrets: Vec<String>,
    pub(crate) locations: Vec<String>,
}

/// Deserializes `node` as a `T`. Also returns the secrets and locations that were read, even if it fails.
pub(crate) fn deserialize_node<T: DeserializeOwned>(node: &Node) -> (Result<T, BadValue>, CollectedValues) {
    let collected = RefCell::default();
    let deserialize = |nests_dotted_keys: bool| {
        T::deserialize(NodeDeserializer { node: node.clone(), nests_dotted_keys, collected: &collected })
    };
    // In a map, `a.b = 1` is either a nested table or a key that contains a dot, depending on the type of the values.
    let result = deserialize(true).or_else(|first_error| deserialize(false).map_err(|_| first_error));
    (result, collected.into_inner())
}

impl de::Error for BadValue {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown_choice("value", variant, expected)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format_args!("the key `{field}` is not set"))
    }
}

struct NodeDeserializer<'a> {
    node: Node,
    /// Whether a dot in the key of a map starts a nested table.
    nests_dotted_keys: bool,
    collected: &'a RefCell<CollectedValues>,
}

impl NodeDeserializer<'_> {
    fn with_node(&self, node: Node) -> Self {
        Self { node, nests_dotted_keys: self.nests_dotted_keys, collected: self.collected }
    }

    fn take_node(&mut self) -> Node {
        std::mem::replace(&mut self.node, Node::Missing)
    }

    fn map_deserializer<'de>(
        &self,
        table: BTreeMap<String, Node>,
    ) -> MapDeserializer<'de, impl Iterator<Item = (Self, Self)>, BadValue> {
        let entries = table.into_iter().map(|(key, node)| (self.with_node(Node::Quoted(key)), self.with_node(node)));
        MapDeserializer::new(entries)
    }
}

impl IntoDeserializer<'_, BadValue> for NodeDeserializer<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Returns the field or variant name that equals `input`, or else the first that does so ignoring case, `-` and `_`.
fn find_matching_name<'a>(input: &str, names: &[&'a str]) -> Option<&'a str> {
    let normalized = scalar::normalize_choice(input);
    let exact_match = names.iter().find(|&&name| name == input);
    exact_match.or_else(|| names.iter().find(|name| scalar::normalize_choice(name) == normalized)).copied()
}

macro_rules! deserialize_integers {
    ($($method:ident => $visit:ident($type:ty)),* $(,)?) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BadValue> {
            visitor.$visit(scalar::parse_integer(self.node.as_scalar()?, <$type>::MIN..=<$type>::MAX)?)
        }
    )*};
}

/// Implements each `$method` by calling `$target`, ignoring the arguments that precede the visitor.
macro_rules! forward_to {
    ($target:ident: $($method:ident($($argument:ty),*)),* $(,)?) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* visitor: V) -> Result<V::Value, BadValue> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for NodeDeserializer<'_> {
    type Error = BadValue;

    deserialize_integers! {
        deserialize_u8 => visit_u8(u8),
        deserialize_u16 => visit_u16(u16),
        deserialize_u32 => visit_u32(u32),
        deserialize_u64 => visit_u64(u64),
        deserialize_u128 => visit_u128(u128),
        deserialize_i8 => visit_i8(i8),
        deserialize_i16 => visit_i16(i16),
        deserialize_i32 => visit_i32(i32),
        deserialize_i64 => visit_i64(i64),
        deserialize_i128 => visit_i128(i128),
    }
    forward_to!(deserialize_f64: deserialize_f32());
    forward_to!(deserialize_str: deserialize_string(), deserialize_char(), deserialize_identifier());
    forward_to!(deserialize_str: deserialize_bytes(), deserialize_byte_buf());
    forward_to!(deserialize_seq: deserialize_tuple(usize), deserialize_tuple_struct(&'static str, usize));
    forward_to!(deserialize_unit: deserialize_ignored_any(), deserialize_unit_struct(&'static str));

    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, BadValue> {
        self.node = self.node.parse_inline_toml()?;
        match &self.node {
            Node::List(_) => self.deserialize_seq(visitor),
            Node::Table(_) => self.deserialize_map(visitor),
            Node::Raw(string) => visit_inferred_type(string, visitor),
            Node::Quoted(_) | Node::Missing => self.deserialize_str(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BadValue> {
        visitor.visit_bool(scalar::parse_bool(self.node.as_scalar()?)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BadValue> {
        visitor.visit_f64(scalar::parse_float(self.node.as_scalar()?)?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BadValue> {
        visitor.visit_str(self.node.as_scalar()?)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BadValue> {
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BadValue> {
        match &self.node {
            Node::Missing => visitor.visit_none(),
            Node::Raw(string) if string.is_empty() => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, BadValue> {
        match name {
            SECRET_NEWTYPE_NAME => self.collected.borrow_mut().secrets.push(self.node.as_scalar()?.to_owned()),
            LOCATION_NEWTYPE_NAME => self.collected.borrow_mut().locations.push(self.node.as_scalar()?.to_owned()),
            _ => {}
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, BadValue> {
        let items = self.take_node().into_list()?;
        SeqDeserializer::new(items.into_iter().map(|item| self.with_node(item))).deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, BadValue> {
        let table = self.take_node().into_table()?;
        let table = nest_dotted_keys(table, |_| !self.nests_dotted_keys)?;
        self.map_deserializer(table).deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, BadValue> {
        // serde represents `std::time::Duration` as this struct, but a setting writes it as `30s`.
        if name == "Duration" && fields == ["secs", "nanos"] {
            let duration = parse_duration(self.node.as_scalar()?)?;
            let field_values = [duration.as_secs(), duration.subsec_nanos().into()];
            return SeqDeserializer::new(field_values.into_iter()).deserialize_any(visitor);
        }
        let is_field_name = |table_key: &str| fields.iter().any(|field| key::keys_equal(field, table_key));
        let mut entries = Vec::new();
        for (table_key, node) in nest_dotted_keys(self.take_node().into_table()?, is_field_name)? {
            let field = find_matching_name(&table_key, fields)
                .ok_or_else(|| BadValue::unknown_choice("key", &table_key, fields))?;
            entries.push((self.with_node(Node::Quoted(field.to_owned())), self.with_node(node)));
        }
        MapDeserializer::new(entries.into_iter()).deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, BadValue> {
        match self.take_node().parse_inline_toml()? {
            Node::Table(table) => {
                let table = nest_dotted_keys(table, |_| false)?;
                if table.len() != 1 {
                    let error = BadValue::new("the table must have one key");
                    return Err(error.help(format_args!("use {}", format_choices(variants))));
                }
                visitor.visit_enum(MapAccessDeserializer::new(self.map_deserializer(table)))
            }
            node => {
                let input = node.as_scalar()?;
                visitor.visit_enum(find_matching_name(input, variants).unwrap_or(input).into_deserializer())
            }
        }
    }
}

/// Visits `input` as a boolean, an integer or a float if it has that syntax, and otherwise as a string.
fn visit_inferred_type<'de, V: Visitor<'de>>(input: &str, visitor: V) -> Result<V::Value, BadValue> {
    if let Ok(boolean) = input.parse::<bool>() {
        visitor.visit_bool(boolean)
    } else if let Ok(integer) = input.parse::<i64>()
        && integer.to_string() == input
    {
        visitor.visit_i64(integer)
    } else if let Ok(float) = scalar::parse_float(input)
        && input.contains('.')
    {
        visitor.visit_f64(float)
    } else {
        visitor.visit_str(input)
    }
}
