//! Looks up a name among the built-in settings and the fields of a job's config.

use super::const_checks::{find_closest_field, find_reserved_name};
use super::field::Field;
use super::field_kind::FieldKind;
use crate::key;
use crate::options::{self, JAVA_PATH_KEYS, SETTINGS, Setting};
use crate::policy::Backend;
use crate::value::BadValue;

/// The definition that a name refers to.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Definition {
    BuiltIn(&'static Setting),
    /// A key of a Java job that sets `path` if the job uses this backend.
    JavaPath(Backend),
    /// A config field or one of its subkeys. The first `name_bytes` bytes of the name are the field's full name.
    Field {
        field: &'static Field,
        name_bytes: usize,
    },
}

/// All names that a job accepts: the built-in settings and the fields of its config.
#[derive(Debug, Clone)]
pub struct SettingsSchema {
    top_level_fields: &'static [Field],
    /// The full name and the description of every field that is not a nested config.
    leaf_fields: Vec<(String, &'static Field)>,
}

impl SettingsSchema {
    /// Creates the schema of a job whose config has `fields`.
    pub fn new(fields: &'static [Field]) -> Self {
        let mut leaf_fields = Vec::new();
        collect_leaf_fields("", fields, &mut leaf_fields);
        Self { top_level_fields: fields, leaf_fields }
    }

    /// Returns the config's fields with their full names. A nested config is replaced by its fields.
    pub fn fields(&self) -> &[(String, &'static Field)] {
        &self.leaf_fields
    }

    /// Returns whether `name` is a built-in setting or a config field.
    pub fn contains(&self, name: &str) -> bool {
        self.find_definition(name).is_some()
    }

    /// Returns whether `name` is a boolean setting or field, so that its flag needs no value.
    pub fn is_boolean(&self, name: &str) -> bool {
        match self.find_definition(name) {
            Some((_, Definition::BuiltIn(setting))) => setting.value_type.is_boolean(),
            Some((_, Definition::Field { field, .. })) => field.kind == FieldKind::Bool,
            _ => false,
        }
    }

    /// Returns the canonical spelling of `name` and its definition.
    pub(crate) fn find_definition(&self, name: &str) -> Option<(String, Definition)> {
        if let Some(setting) = Setting::find(name) {
            let canonical_name = if setting.is_wildcard() {
                name.to_ascii_lowercase().replace('-', "_")
            } else {
                setting.name.to_owned()
            };
            return Some((canonical_name, Definition::BuiltIn(setting)));
        }
        if let Some(&(java_key, backend)) = JAVA_PATH_KEYS.iter().find(|(java_key, _)| key::keys_equal(java_key, name))
        {
            return Some((java_key.to_owned(), Definition::JavaPath(backend)));
        }
        let exact_match = self.leaf_fields.iter().find(|(field_name, _)| key::keys_equal(field_name, name));
        let (field_name, field) = exact_match.or_else(|| {
            self.leaf_fields.iter().find(|(field_name, field)| {
                field.accepts_subkeys() && key::strip_key_prefix(name, field_name).is_some()
            })
        })?;
        let name_bytes = field_name.len();
        Some((format!("{field_name}{}", &name[name_bytes..]), Definition::Field { field, name_bytes }))
    }

    fn all_names(&self) -> impl Iterator<Item = &str> {
        let setting_names = SETTINGS.iter().map(|setting| setting.name);
        let java_keys = JAVA_PATH_KEYS.iter().map(|&(java_key, _)| java_key);
        setting_names.chain(java_keys).chain(self.leaf_fields.iter().map(|(name, _)| name.as_str()))
    }

    /// Returns the name that the environment variable `STREAM_JOB_<suffix>` sets.
    ///
    /// If the variable matches no setting or field, returns `suffix` in lower case.
    pub(crate) fn resolve_variable_name(&self, suffix: &str) -> String {
        let suffix = suffix.to_ascii_lowercase();
        if let Some(name) = self.all_names().find(|name| key::variable_names_equal(name, &suffix)) {
            return name.to_owned();
        }
        if let Some(property) = suffix.strip_prefix("kafka_client_") {
            return format!("kafka.client.{}", to_kafka_property(property));
        }
        // `__` ends a connector name that contains `_`.
        if let Some(rest) = suffix.strip_prefix("kafka_for_")
            && let Some((connector_name, property)) = rest.split_once("__").or_else(|| rest.split_once('_'))
        {
            return format!("kafka.for.{connector_name}.{}", to_kafka_property(property));
        }
        for (field_name, field) in &self.leaf_fields {
            if field.accepts_subkeys()
                && let Some((prefix, rest)) = suffix.split_at_checked(field_name.len())
                && key::variable_names_equal(prefix, field_name)
                && let Some(subkey) = rest.strip_prefix('_')
            {
                return format!("{field_name}.{subkey}");
            }
        }
        suffix
    }

    /// Returns whether `name` is a setting or field, or a prefix of one, such as `rocksdb`.
    pub(crate) fn is_name_or_group(&self, name: &str) -> bool {
        self.contains(name) || self.all_names().any(|full_name| key::strip_key_prefix(full_name, name).is_some())
    }

    /// Returns the setting or field that the unknown `name` is a likely misspelling of, or is Flink's key for.
    pub fn suggest_name(&self, name: &str) -> Option<String> {
        if let Some(field_name) = self.suggest_field_name(name) {
            return Some(field_name);
        }
        options::find_setting_by_flink_key(name).or_else(|| options::find_closest_setting(name)).map(str::to_owned)
    }

    fn suggest_field_name(&self, name: &str) -> Option<String> {
        find_closest_field(self.top_level_fields, "", name).map(|(_, field_name)| field_name.as_str().to_owned())
    }

    /// Creates the error for the unknown `name`, with a suggestion if there is one.
    pub fn create_unknown_setting_error(&self, name: &str) -> BadValue {
        let error = options::create_unknown_setting_error(name);
        match self.suggest_field_name(name) {
            Some(suggestion) => error.help(format_args!("did you mean `{suggestion}`?")),
            None => error,
        }
    }

    /// Fails if a config field has the name of a built-in setting or flag.
    pub(crate) fn check_reserved_names(&self) -> Result<(), BadValue> {
        let Some(error) = find_reserved_name(self.top_level_fields, "") else {
            return Ok(());
        };
        let (message, help) = error.as_str().split_once("\nhelp: ").unwrap_or_default();
        Err(BadValue::new(message).help(help))
    }
}

fn collect_leaf_fields(prefix: &str, fields: &'static [Field], leaf_fields: &mut Vec<(String, &'static Field)>) {
    for field in fields {
        let full_name = format!("{prefix}{}", field.key);
        if field.kind == FieldKind::Nested {
            collect_leaf_fields(&format!("{full_name}."), field.nested, leaf_fields);
        } else {
            leaf_fields.push((full_name, field));
        }
    }
}

/// Converts the end of a variable name into a librdkafka property. Only `log_level` has an underscore in its name.
fn to_kafka_property(variable_suffix: &str) -> String {
    if variable_suffix == "log_level" { variable_suffix.to_owned() } else { variable_suffix.replace('_', ".") }
}
