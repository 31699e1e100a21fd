//! Finds the differences that prevent a new type from reading what an old type wrote, or that would lose data.

use std::collections::HashSet;
use std::fmt::{self, Display};

use crate::checkpoint::{Field, Schema, Type};

/// Returns the reasons why `new` cannot read the values that `old` wrote. Values are stored with the names of their
/// fields and variants.
pub fn find_value_differences(old: &Schema, new: &Schema) -> Vec<String> {
    SchemaComparison::find_differences(old, new, false)
}

/// Returns the reasons why `new` would not find the keys that `old` wrote. Keys are stored without names, so the order
/// of fields and variants matters too.
pub fn find_key_differences(old: &Schema, new: &Schema) -> Vec<String> {
    SchemaComparison::find_differences(old, new, true)
}

/// Whether a [`Field`] is a field of a struct or a variant of an enum.
#[derive(Clone, Copy, PartialEq)]
enum MemberKind {
    Field,
    Variant,
}

impl Display for MemberKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Field => "field",
            Self::Variant => "variant",
        })
    }
}

struct SchemaComparison<'a> {
    old_schema: &'a Schema,
    new_schema: &'a Schema,
    is_key: bool,
    /// The addresses of the pairs of types that have been compared, which ends the recursion for recursive types.
    visited_pairs: HashSet<[*const Type; 2]>,
    differences: Vec<String>,
}

impl<'a> SchemaComparison<'a> {
    fn find_differences(old_schema: &'a Schema, new_schema: &'a Schema, is_key: bool) -> Vec<String> {
        let mut comparison =
            Self { old_schema, new_schema, is_key, visited_pairs: HashSet::new(), differences: Vec::new() };
        comparison.compare_types(&old_schema.root, &new_schema.root, "");
        comparison.differences
    }

    /// Compares the types at `path`, which is empty for the root.
    fn compare_types(&mut self, old_type: &'a Type, new_type: &'a Type, path: &str) {
        let old_resolved = self.old_schema.resolve(old_type);
        let new_resolved = self.new_schema.resolve(new_type);
        if !self.visited_pairs.insert([std::ptr::from_ref(old_resolved), std::ptr::from_ref(new_resolved)]) {
            return;
        }
        match (old_resolved, new_resolved) {
            (Type::Opaque, Type::Opaque) => {}
            (Type::Primitive(old), Type::Primitive(new)) if old == new => {}
            (Type::Option(old), Type::Option(new)) => self.compare_types(old, new, path),
            (Type::List(old), Type::List(new)) | (Type::Set(old), Type::Set(new)) => {
                self.compare_types(old, new, &format!("{path}[]"));
            }
            (Type::Map(old), Type::Map(new)) => {
                self.compare_types(&old[0], &new[0], &format!("{path}[key]"));
                self.compare_types(&old[1], &new[1], &format!("{path}[]"));
            }
            (Type::Tuple(old), Type::Tuple(new)) if old.len() == new.len() => {
                for (index, (old_element, new_element)) in old.iter().zip(new).enumerate() {
                    self.compare_types(old_element, new_element, &join_path(path, index));
                }
            }
            (Type::Struct(old), Type::Struct(new)) => {
                self.compare_members(MemberKind::Field, old, new, path);
                self.check_added_fields(old, new, path);
            }
            (Type::Enum(old), Type::Enum(new)) => self.compare_members(MemberKind::Variant, old, new, path),
            _ => {
                let old_description = describe_type(self.old_schema, old_type);
                let new_description = describe_type(self.new_schema, new_type);
                let subject = if path.is_empty() { "its type".to_owned() } else { format!("the field `{path}`") };
                self.differences.push(format!("{subject} was {old_description} and is now {new_description}"));
            }
        }
    }

    /// Compares each of `old_members` with the member of `new_members` that would read it.
    fn compare_members(&mut self, kind: MemberKind, old_members: &'a [Field], new_members: &'a [Field], path: &str) {
        for (old_index, old_member) in old_members.iter().enumerate() {
            // The tracer cannot tell a variant's primary name from its aliases, so any of them may be the stored one.
            let aliases = if kind == MemberKind::Variant { &old_member.aliases[..] } else { &[] };
            for name in std::iter::once(&old_member.name).chain(aliases) {
                let member_path = join_path(path, name);
                match new_members.iter().position(|member| accepts_name(member, name)) {
                    Some(new_index) if self.is_key && new_index != old_index => {
                        self.differences.push(format!("the {kind} `{member_path}` has moved"));
                    }
                    Some(new_index) => {
                        self.compare_types(&old_member.value_type, &new_members[new_index].value_type, &member_path);
                    }
                    None => self.differences.push(format!(
                        "the {kind} `{member_path}` was removed; if it was renamed, add `#[serde(alias = {name:?})]`"
                    )),
                }
            }
        }
    }

    /// Reports the added fields that have no default, or all added fields of a key.
    fn check_added_fields(&mut self, old_fields: &[Field], new_fields: &[Field], path: &str) {
        for new_field in new_fields {
            if old_fields.iter().any(|old_field| accepts_name(new_field, &old_field.name)) {
                continue;
            }
            let field_path = join_path(path, &new_field.name);
            if self.is_key {
                self.differences.push(format!("the field `{field_path}` is new"));
            } else if new_field.required {
                self.differences.push(format!("the field `{field_path}` is new and needs `#[serde(default)]`"));
            }
        }
    }
}

/// Returns whether `name` is the name or an alias of `member`.
fn accepts_name(member: &Field, name: &String) -> bool {
    member.name == *name || member.aliases.contains(name)
}

fn join_path(path: &str, component: impl Display) -> String {
    if path.is_empty() { component.to_string() } else { format!("{path}.{component}") }
}

/// Describes `value_type` for an error message. A named type is shown with its definition in `schema`.
fn describe_type(schema: &Schema, value_type: &Type) -> String {
    match (value_type, schema.resolve(value_type)) {
        (_, Type::Opaque) => "of no fixed structure".to_owned(),
        (Type::Named(name), resolved) => format!("`{}` ({})", name.trim_end_matches('\''), format_type(resolved)),
        _ => format!("`{}`", format_type(value_type)),
    }
}

fn format_type(value_type: &Type) -> String {
    match value_type {
        Type::Opaque => "_".to_owned(),
        Type::Named(name) | Type::Primitive(name) => name.trim_end_matches('\'').to_owned(),
        Type::Option(inner) => format!("Option<{}>", format_type(inner)),
        Type::List(item) => format!("list of {}", format_type(item)),
        Type::Set(item) => format!("set of {}", format_type(item)),
        Type::Map(entry) => format!("map from {} to {}", format_type(&entry[0]), format_type(&entry[1])),
        Type::Tuple(elements) => format!("({})", elements.iter().map(format_type).collect::<Vec<_>>().join(", ")),
        Type::Struct(_) => "struct".to_owned(),
        Type::Enum(_) => "enum".to_owned(),
    }
}
