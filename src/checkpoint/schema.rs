//! The description of state types in a manifest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The metadata that is needed to interpret the bytes of a state table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateDescriptor {
    /// The name that the job declared: `operator`, or `operator/state`. Several tables may have the same name.
    #[serde(rename = "owner")]
    pub declared_name: String,
    /// The kind of operator or state, including parameters such as the window size.
    pub kind: String,
    /// The version of the last migration that was applied, or 1 if there was none.
    pub version: u32,
    /// The type of the stream's key.
    pub key: Schema,
    /// The type of the map's keys, for map state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub map_key: Option<Schema>,
    /// The job's value type, without the operator's wrapper types.
    pub value: Schema,
}

/// A Rust type in serde's data model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    #[serde(rename = "type")]
    pub root: Type,
    /// The definition of each [`Type::Named`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub definitions: BTreeMap<String, Type>,
}

/// A node of a [`Schema`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    /// A type whose structure depends on the data or could not be derived from its `Deserialize` implementation.
    Opaque,
    /// A reference to an entry of [`Schema::definitions`].
    Named(String),
    Option(Box<Type>),
    List(Box<Type>),
    Set(Box<Type>),
    /// The key type and the value type.
    Map(Box<[Type; 2]>),
    Tuple(Vec<Type>),
    Struct(Vec<Field>),
    Enum(Vec<Field>),
    /// The name of a primitive type, such as `u64` or `string`.
    #[serde(untagged)]
    Primitive(String),
}

/// A struct field or an enum variant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub value_type: Type,
    /// The `#[serde(alias)]` names. A variant may be serialized under `name` or under any alias.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// Whether the field is known to have no default value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
}

impl Schema {
    /// Follows [`Type::Named`] references from `node`. An undefined or cyclic reference resolves to [`Type::Opaque`].
    pub fn resolve<'a>(&'a self, mut node: &'a Type) -> &'a Type {
        for _ in 0..=self.definitions.len() {
            let Type::Named(name) = node else { return node };
            node = self.definitions.get(name).unwrap_or(&Type::Opaque);
        }
        &Type::Opaque
    }

    /// Returns whether `predicate` holds for any node of the root type or of a definition.
    pub fn contains_type(&self, predicate: &dyn Fn(&Type) -> bool) -> bool {
        self.definitions.values().chain([&self.root]).any(|node| node.contains_type(predicate))
    }
}

impl Type {
    fn contains_type(&self, predicate: &dyn Fn(&Self) -> bool) -> bool {
        if predicate(self) {
            return true;
        }
        match self {
            Self::Opaque | Self::Named(_) | Self::Primitive(_) => false,
            Self::Option(child) | Self::List(child) | Self::Set(child) => child.contains_type(predicate),
            Self::Map(children) => children.iter().any(|child| child.contains_type(predicate)),
            Self::Tuple(children) => children.iter().any(|child| child.contains_type(predicate)),
            Self::Struct(fields) | Self::Enum(fields) => {
                fields.iter().any(|field| field.value_type.contains_type(predicate))
            }
        }
    }
}
