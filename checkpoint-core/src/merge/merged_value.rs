//! Expands and validates the value of one setting.

use std::path::Path;

use super::launch::Launch;
use crate::error::ConfigError;
use crate::files::{ConfigEntry, MAX_FILE_BYTES, read_settings_file};
use crate::options::{ValueType, kafka};
use crate::origin::{Layer, Origin};
use crate::schema::{Definition, FieldKind};
use crate::value::reference::{self, TemplatePart};
use crate::value::requirements::{LocationRequirements, missing_feature_error};
use crate::value::secret::find_url_passwords;
use crate::value::{BadValue, Redactor, url};

/// The value of one setting, config field or subkey, with the results of its validation.
pub(crate) struct MergedValue {
    /// The canonical name.
    pub(crate) name: String,
    pub(crate) definition: Definition,
    /// The value as it was written.
    pub(crate) raw: String,
    /// The validated value with its references expanded.
    ///
    /// It is `None` if the value is invalid, or if it has references and is being checked at compile time.
    pub(crate) expanded: Option<String>,
    pub(crate) origin: Origin,
    /// Whether the value comes from a layer that all profiles share.
    pub(crate) is_inherited: bool,
    pub(crate) is_secret: bool,
    /// Whether `raw` contains a secret itself, as opposed to a reference to one.
    pub(crate) has_literal_secret: bool,
    pub(crate) is_from_properties_file: bool,
    /// The requirements of each location in the value.
    pub(crate) locations: Vec<LocationRequirements>,
    /// The first validation error.
    pub(crate) error: Option<BadValue>,
}

impl MergedValue {
    /// Expands and validates `entry` without regard to other settings, and adds its secrets to `redactor`.
    ///
    /// `launch` is `None` at compile time, when references cannot be expanded.
    pub(super) fn from_entry(
        entry: &ConfigEntry,
        name: String,
        definition: Definition,
        launch: Option<&Launch>,
        redactor: &mut Redactor,
    ) -> Self {
        let is_secret = match definition {
            Definition::BuiltIn(setting) => setting.is_secret(&name),
            Definition::JavaPath(_) => false,
            Definition::Field { field, .. } => field.kind == FieldKind::Secret,
        };
        let mut value = Self {
            name,
            definition,
            raw: entry.value.clone(),
            expanded: None,
            origin: entry.origin.clone(),
            is_inherited: entry.origin.layer <= Layer::Attribute,
            is_secret,
            has_literal_secret: reference::has_literal_secret(&entry.value, is_secret),
            is_from_properties_file: entry.is_from_properties_file(),
            locations: Vec::new(),
            error: None,
        };
        let expansion = value.expand_and_register_secrets(launch, redactor);
        if value.is_location() {
            let location = if let Ok(Some(expanded)) = &expansion { expanded } else { &value.raw };
            value.locations.push(LocationRequirements::from_location(location));
        }
        match value.validate(expansion) {
            Ok(expanded) => value.expanded = expanded,
            Err(error) => value.error = Some(error),
        }
        value
    }

    /// Expands the references in `raw`, and adds every secret in the value to `redactor`.
    fn expand_and_register_secrets(
        &self,
        launch: Option<&Launch>,
        redactor: &mut Redactor,
    ) -> Result<Option<String>, BadValue> {
        // The SASL user name is often also the name of the job, a topic or a directory, which must stay readable.
        let is_redacted_everywhere = self.is_secret && !kafka::is_sasl_username(&self.name);
        let expansion = expand_references(&self.raw, launch, is_redacted_everywhere.then_some(&mut *redactor));
        let expanded = if let Ok(Some(expanded)) = &expansion { expanded } else { "" };
        if is_redacted_everywhere {
            redactor.add_secret(expanded);
        }
        // An expanded password may contain URL delimiters, so search for passwords both before and after expansion.
        for raw_password in find_url_passwords(&self.raw) {
            if let Ok(Some(password)) = expand_references(raw_password, launch, None) {
                redactor.add_secret(&password);
            }
        }
        for password in find_url_passwords(expanded) {
            redactor.add_secret(password);
        }
        expansion
    }

    fn is_location(&self) -> bool {
        match self.definition {
            Definition::BuiltIn(setting) => setting.value_type.is_location(),
            Definition::JavaPath(_) => true,
            Definition::Field { field, .. } => field.kind.is_location(),
        }
    }

    /// Validates `raw` and then its `expansion`, and returns the canonical form if the expansion is known.
    fn validate(&self, expansion: Result<Option<String>, BadValue>) -> Result<Option<String>, BadValue> {
        self.validate_raw()?;
        let Some(expanded) = expansion? else {
            return Ok(None);
        };
        let canonical = match self.definition {
            Definition::BuiltIn(setting) => match kafka::extract_property(&self.name) {
                Some(property) => kafka::validate_property(property, &expanded)?,
                None => setting.value_type.validate(&expanded)?,
            },
            Definition::JavaPath(_) => ValueType::CheckpointPath.validate(&expanded)?,
            // `ConfigReader` validates a field when it deserializes it.
            Definition::Field { .. } => expanded,
        };
        Ok(Some(canonical))
    }

    /// Runs the checks that do not need references to be expanded.
    fn validate_raw(&self) -> Result<(), BadValue> {
        let raw = self.raw.as_str();
        if raw.contains(char::REPLACEMENT_CHARACTER) {
            return Err(BadValue::new("the value is not UTF-8 text").help("save the file as UTF-8"));
        }
        kafka::reject_forbidden_property(&self.name)?;

        // A secret may contain any characters, and a config field may use placeholders of its own, such as `${date}`.
        if self.is_secret {
            if let [TemplatePart::Malformed(_)] = reference::parse_template(raw)[..] {
                return Err(BadValue::new("the value looks like a reference, but is not a valid one")
                    .help("write the variable's name in upper case, as in `${MY_KEY}`"));
            }
        } else if self.is_location() || !matches!(self.definition, Definition::Field { .. }) {
            reference::validate_references(raw)?;
        }

        if self.is_location() && !raw.is_empty() {
            let schemes = match self.definition {
                Definition::Field { field, .. } => field.kind.url_schemes(),
                Definition::BuiltIn(_) | Definition::JavaPath(_) => url::STORAGE_SCHEMES,
            };
            url::validate_unexpanded_location(raw, schemes)?;
        }
        Ok(())
    }

    /// Returns the name without any subkey: `labels` for the subkey `labels.team` of the field `labels`.
    pub(crate) fn base_name(&self) -> &str {
        match self.definition {
            Definition::Field { name_bytes, .. } => &self.name[..name_bytes],
            Definition::BuiltIn(_) | Definition::JavaPath(_) => &self.name,
        }
    }

    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self.definition, Definition::BuiltIn(_))
    }

    pub(crate) fn has_remote_location(&self) -> bool {
        self.locations.iter().any(|location| location.is_remote)
    }

    pub(crate) fn has_windows_path(&self) -> bool {
        self.locations.iter().any(|location| location.is_windows_path)
    }

    /// Marks the value as invalid. An earlier error takes precedence over `error`.
    pub(crate) fn reject(&mut self, error: BadValue) {
        self.error.get_or_insert(error);
        self.expanded = None;
    }

    /// Returns whether `secret`, which was deserialized from this value, came from an allowed source.
    ///
    /// The allowed sources are a `--config` file, an environment variable and a `${...}` reference.
    pub(crate) fn is_allowed_source_of(&self, secret: &str) -> bool {
        if matches!(self.origin.layer, Layer::ConfigFile | Layer::Environment) {
            return true;
        }
        let raw_count = self.raw.matches(secret).count();
        let expanded_count = self.expanded.as_deref().unwrap_or_default().matches(secret).count();
        reference::has_reference(&self.raw) && (raw_count == 0 || expanded_count > raw_count)
    }

    /// Returns the validation error, or else an error for each required Cargo feature that is not enabled.
    pub(crate) fn collect_errors(&self, enabled_features: &[&str]) -> Vec<ConfigError> {
        let to_config_error = |error: BadValue| ConfigError::invalid_value(&self.name, Some(&self.origin), error);
        if let Some(error) = &self.error {
            return vec![to_config_error(error.clone())];
        }
        let mut required_features: Vec<(&'static str, BadValue)> =
            self.locations.iter().filter_map(LocationRequirements::find_required_feature).collect();
        if self.name == "backend" && self.expanded.as_deref() == Some("rocksdb") {
            required_features.push(("rocksdb", missing_feature_error("rocksdb", "rocksdb")));
        }
        required_features
            .into_iter()
            .filter(|(feature, _)| !enabled_features.contains(feature))
            .map(|(feature, error)| ConfigError { missing_feature: Some(feature), ..to_config_error(error) })
            .collect()
    }
}

/// Replaces the references in `raw` with their values, and adds each of those values to `redactor` if one is given.
///
/// Returns `None` if `raw` has references and `launch` is `None`.
fn expand_references(
    raw: &str,
    launch: Option<&Launch>,
    mut redactor: Option<&mut Redactor>,
) -> Result<Option<String>, BadValue> {
    let mut expanded = String::new();
    for part in reference::parse_template(raw) {
        let replacement = match (part, launch) {
            (TemplatePart::Literal(literal) | TemplatePart::Malformed(literal), _) => {
                expanded.push_str(literal);
                continue;
            }
            (_, None) => return Ok(None),
            (TemplatePart::File(path), Some(_)) => {
                read_settings_file(Path::new(path))?.trim_end_matches(['\r', '\n']).to_owned()
            }
            (TemplatePart::Variable(name), Some(launch)) => {
                launch.get_non_empty_variable(name).ok_or_else(|| unset_variable_error(name))?.to_owned()
            }
        };
        if let Some(redactor) = &mut redactor {
            redactor.add_secret(&replacement);
        }
        expanded.push_str(&replacement);
        if expanded.len() > MAX_FILE_BYTES {
            return Err(BadValue::new("with its references expanded, the value is larger than 1 MiB")
                .help("give a file's path, and have the job read it"));
        }
    }
    Ok(Some(expanded))
}

fn unset_variable_error(name: &str) -> BadValue {
    BadValue::new(format_args!("the environment variable `{name}` is not set, or is empty"))
        .help("set it, or give the setting another value")
}
