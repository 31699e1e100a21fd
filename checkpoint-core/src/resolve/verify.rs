//! Validates a job's declared settings at compile time.

use super::resolver::ProfileResolver;
use super::{cross_checks, defaults, java_path, local_profile};
use crate::error::ConfigError;
use crate::merge::MergedValues;
use crate::schema::SettingsSchema;
use crate::value::reference::literal_secret_error;

impl ProfileResolver {
    /// Returns the errors in the built-in settings of all profiles, including literal secrets.
    ///
    /// It does not expand references, and it ignores names that are not built-in settings, since they may be config
    /// fields. The attribute calls it while the job compiles.
    pub fn verify(&self) -> Vec<ConfigError> {
        let schema = SettingsSchema::new(&[]);
        let mut errors = self.errors.clone();

        // Validate each entry separately first, because a value is in the binary even if every profile overrides it.
        for entry in self.all_entries() {
            let mut values = MergedValues::default();
            if let Some(value) = values.apply_entry(entry, &schema, None)
                && value.has_literal_secret
            {
                value.reject(literal_secret_error());
            }
            append_new_errors(&mut errors, values.collect_errors(self.enabled_features));
        }

        let may_use_rocksdb = self.all_entries().any(cross_checks::may_select_rocksdb);
        for profile in self.profile_names() {
            let mut values = MergedValues::new(profile);
            for entry in self.entries_for_profile(profile) {
                values.apply_entry(entry, &schema, None);
            }
            defaults::apply_constant_defaults(&mut values, &schema, None);
            java_path::apply_java_path(&mut values);
            local_profile::drop_inherited_values(&mut values);
            cross_checks::check_combinations(&mut values, may_use_rocksdb);
            append_new_errors(&mut errors, values.collect_errors(self.enabled_features));
        }
        errors
    }
}

/// Appends the `candidates` that are not in `errors` yet. An entry that several profiles share is reported once.
fn append_new_errors(errors: &mut Vec<ConfigError>, candidates: Vec<ConfigError>) {
    for candidate in candidates {
        if !errors.iter().any(|error| is_duplicate(error, &candidate)) {
            errors.push(candidate);
        }
    }
}

fn is_duplicate(error: &ConfigError, candidate: &ConfigError) -> bool {
    // A Java key such as `fs.checkpoint.path` is renamed to `path` when a profile is merged.
    let is_renamed_java_path = candidate.setting_name == "path" && error.setting_name.ends_with(".path");
    error.origin == candidate.origin
        && error.missing_feature == candidate.missing_feature
        && (error.setting_name == candidate.setting_name || is_renamed_java_path)
}
