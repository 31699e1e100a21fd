//! The `JobConfig` trait, and the reader that deserializes its fields.

use std::fmt::Display;

use serde_core::de::DeserializeOwned;

use crate::deserialize::{CollectedValues, Node, deserialize_node};
use crate::error::ConfigError;
use crate::key;
use crate::merge::{MergedValue, MergedValues};
use crate::origin::Layer;
use crate::schema::{Field, FieldKind};
use crate::value::BadValue;
use crate::value::requirements::LocationRequirements;

/// A struct whose fields are the job's own settings. Implement it with `#[derive(JobConfig)]`.
///
/// A job that has no settings of its own uses `()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job's config",
    label = "needs `#[derive(JobConfig)]`",
    note = "a job's second parameter is a reference to a struct that derives `JobConfig`"
)]
pub trait JobConfig: Sized {
    /// The descriptions of the fields, in declaration order.
    const FIELDS: &'static [Field];

    /// Reads all fields. Returns `None` only after an error has been recorded through `reader`.
    fn read(reader: &mut ConfigReader<'_>) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl JobConfig for () {
    const FIELDS: &'static [Field] = &[];

    fn read(_: &mut ConfigReader<'_>) -> Option<Self> {
        Some(())
    }
}

/// The input of [`JobConfig::read`].
///
/// A method that fails records its error and returns `None`, so that the errors of all fields are reported together.
pub struct ConfigReader<'a> {
    values: &'a mut MergedValues,
    /// The keys of the enclosing fields, each followed by a dot.
    key_prefix: String,
}

impl<'a> ConfigReader<'a> {
    pub(crate) fn new(values: &'a mut MergedValues) -> Self {
        Self { values, key_prefix: String::new() }
    }

    fn full_name(&self, field: &Field) -> String {
        format!("{}{}", self.key_prefix, field.key)
    }

    /// Returns whether a layer other than the defaults sets `field`, or a key nested in it.
    pub fn is_set(&self, field: &Field) -> bool {
        let name = self.full_name(field);
        self.values.iter().any(|value| {
            value.origin.layer != Layer::Default
                && (value.name == name || key::strip_key_prefix(&value.name, &name).is_some())
        })
    }

    /// Reads a `field` whose type is itself a `JobConfig`.
    pub fn read_nested<T: JobConfig>(&mut self, field: &Field) -> Option<T> {
        let key_prefix = self.full_name(field) + ".";
        T::read(&mut ConfigReader { values: self.values, key_prefix })
    }

    /// Validates and deserializes the value of `field`.
    pub fn read_value<T: DeserializeOwned>(&mut self, field: &Field) -> Option<T> {
        let name = self.full_name(field);
        let node = self.build_node(&name)?;
        let (result, collected) = match validate_kind_and_range(field, &node) {
            Ok(()) => deserialize_node(&node),
            Err(error) => (Err(error), CollectedValues::default()),
        };
        self.record_collected_values(&name, field, &collected);
        match result {
            Ok(value) => return Some(value),
            Err(_) if node == Node::Missing => {
                let error = self.values.missing_value_error(&name, field.help, field.kind == FieldKind::Secret);
                self.values.errors.push(error);
            }
            Err(error) => self.add_field_error(&name, error),
        }
        None
    }

    /// Runs the function of `#[config(check = ..)]` on the `value` of `field`, and returns the value if it passes.
    pub fn check_field<T, E: Display>(
        &mut self,
        field: &Field,
        value: T,
        check: impl FnOnce(&T) -> Result<(), E>,
    ) -> Option<T> {
        let Err(error) = check(&value) else {
            return Some(value);
        };
        self.add_field_error(&self.full_name(field), BadValue::new(error));
        None
    }

    /// Runs the function of a struct's `#[config(check = ..)]` on `config`, and returns the config if it passes.
    pub fn check_config<T, E: Display>(&mut self, config: T, check: impl FnOnce(&T) -> Result<(), E>) -> Option<T> {
        let Err(error) = check(&config) else {
            return Some(config);
        };
        self.values.errors.push(match self.key_prefix.strip_suffix('.') {
            Some(name) => ConfigError::invalid_value(name, None, BadValue::new(error)),
            None => ConfigError::without_setting(None, BadValue::new(error)),
        });
        None
    }

    /// Merges the value of the field `name` with the values of its subkeys. Returns `None` if any of them is invalid.
    fn build_node(&mut self, name: &str) -> Option<Node> {
        let field_value = self.values.get(name);
        let expanded = match field_value {
            Some(value) => Some(value.expanded.as_deref()?),
            None => None,
        };
        let is_non_table = expanded.is_some_and(|expanded| !expanded.trim_start().starts_with('{'));

        let mut subkeys = Vec::new();
        for subkey in self.values.iter().filter(|value| value.base_name() == name && value.name != name) {
            // A value for the entire field overrides the subkeys that lower layers set.
            let is_overridden = field_value.is_some_and(|value| value.origin.layer > subkey.origin.layer);
            // In a `.properties` file, `a.b` may be another program's key even though `a` is a field.
            let is_unrelated = is_non_table && subkey.is_from_properties_file;
            if !is_overridden && !is_unrelated {
                subkeys.push((&subkey.name[name.len() + 1..], subkey.expanded.as_deref()?));
            }
        }
        match Node::from_value_and_subkeys(expanded, &subkeys) {
            Ok(node) => Some(node),
            Err(error) => {
                self.add_field_error(name, error);
                None
            }
        }
    }

    /// Attributes the secrets and locations that deserialization found to the values of the field `name`.
    fn record_collected_values(&mut self, name: &str, field: &Field, collected: &CollectedValues) {
        for secret in &collected.secrets {
            self.values.redactor.add_secret(secret);
            self.mark_literal_secret(name, secret);
        }
        for value in self.values.iter_mut().filter(|value| value.base_name() == name) {
            value.is_secret |= collected.secrets.iter().any(|secret| may_contain(value, secret));
            // The value of a location field was classified when it was merged.
            if !field.kind.is_location() {
                let locations = collected.locations.iter().filter(|location| may_contain(value, location));
                value.locations = locations.map(|location| LocationRequirements::from_location(location)).collect();
            }
        }
    }

    /// Finds the values of the field `name` that `secret` came from, and flags them unless one is an allowed source.
    fn mark_literal_secret(&mut self, name: &str, secret: &str) {
        if secret.is_empty() {
            return;
        }
        // Most specific first, so that a subkey which contains the secret by coincidence is not flagged.
        let matchers: [&dyn Fn(&str) -> bool; 3] =
            [&|expanded| expanded == secret, &|expanded| expanded.contains(secret), &is_inline_toml];
        for matcher in matchers {
            let mut sources: Vec<&mut MergedValue> = self
                .values
                .iter_mut()
                .filter(|value| value.base_name() == name && value.expanded.as_deref().is_some_and(matcher))
                .collect();
            if sources.is_empty() {
                continue;
            }
            let is_literal = !sources.iter().any(|source| source.is_allowed_source_of(secret));
            for source in &mut sources {
                source.has_literal_secret |= is_literal;
            }
            return;
        }
    }

    /// Records `error` for the field `name`, with the origin of the highest layer that sets the field or a subkey.
    fn add_field_error(&mut self, name: &str, error: BadValue) {
        let origin = self
            .values
            .iter()
            .filter(|value| value.base_name() == name)
            .map(|value| &value.origin)
            .max_by_key(|origin| origin.layer);
        let error = ConfigError::invalid_value(name, origin, error);
        self.values.errors.push(error);
    }
}

fn is_inline_toml(expanded: &str) -> bool {
    expanded.starts_with(['[', '{'])
}

/// Returns whether `element` may have been deserialized from `value`. Inline TOML may contain it in escaped form.
fn may_contain(value: &MergedValue, element: &str) -> bool {
    value.expanded.as_deref().is_some_and(|expanded| expanded.contains(element) || is_inline_toml(expanded))
}

/// Repeats the compile-time checks of a value, so that the messages at start-up are the same.
fn validate_kind_and_range(field: &Field, node: &Node) -> Result<(), BadValue> {
    let Node::Raw(input) = node else {
        return Ok(());
    };
    if field.is_option && input.is_empty() {
        return Ok(());
    }
    if let Some(quantity) = field.kind.validate(input)?
        && let Some(range) = field.range
        && !range.contains(quantity)
    {
        return Err(BadValue::new(format_args!("`{input}` is out of range"))
            .help(format_args!("use a value {}", range.description)));
    }
    Ok(())
}
