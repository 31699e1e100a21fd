//! Resolves a job's settings at start-up.

use std::path::PathBuf;

use super::build_settings::build_job_settings;
use super::layers::{ImplicitProfile, MergedLayers, merge_layers};
use super::resolver::ProfileResolver;
use super::{cross_checks, local_profile};
use crate::error::{ConfigError, ConfigErrors};
use crate::job_config::{ConfigReader, JobConfig};
use crate::key;
use crate::merge::{Launch, MergedValues};
use crate::origin::Layer;
use crate::profile::LOCAL_PROFILE;
use crate::schema::SettingsSchema;
use crate::settings::JobSettings;
use crate::value::reference::literal_secret_error;
use crate::value::{BadValue, Redactor, StorageLocation};

impl ProfileResolver {
    /// Selects the profile, merges all layers and reads the config `C`.
    ///
    /// It reads the files that the settings name, but writes nothing and uses no network.
    pub fn resolve<C: JobConfig>(&self, launch: &Launch) -> Result<(JobSettings, C), ConfigErrors> {
        let MergedLayers { mut values, profile_origin, implicit_profile, has_file_error } =
            merge_layers(self, &SettingsSchema::new(C::FIELDS), launch)?;
        // The checks below need the locations and secrets in lists and maps, which only reading the config finds.
        let config = C::read(&mut ConfigReader::new(&mut values));

        if let Some(implicit_profile) = implicit_profile {
            check_implicit_profile(implicit_profile, &values, launch)?;
        }
        local_profile::reject_inherited_remote_locations(&mut values);
        local_profile::drop_invalid_settings_of_unused_stores(&mut values);
        if launch.is_single_process && !values.contains("cluster.index") {
            values.remove("cluster.hosts");
        }
        cross_checks::check_deployment_settings(&mut values);
        reject_literal_secrets(&mut values);

        if has_file_error {
            // Do not report missing values, since the unreadable file may set them.
            values.errors.retain(|error| error.origin.is_some() || error.setting_name.is_empty());
        }
        let errors = values.collect_errors(self.enabled_features);
        let settings = match build_job_settings(&values, profile_origin) {
            Some(settings) if errors.is_empty() => settings,
            _ => return Err(sort_and_redact_errors(errors, &values.redactor)),
        };
        let Some(config) = config else {
            let error = BadValue::new("the job's config could not be read");
            return Err(ConfigErrors(vec![ConfigError::without_setting(None, error)]));
        };
        Ok((settings, config))
    }
}

impl JobSettings {
    /// Creates settings for a test: the defaults of the profile `local`, with one worker and no status server.
    ///
    /// `checkpoint_path` is the value of the setting `path`.
    ///
    /// # Panics
    /// Panics if `name` is not a valid job name.
    pub fn for_test(name: &str, checkpoint_path: impl Into<PathBuf>) -> Self {
        let resolver = ProfileResolver::new(name).set("status.listen", "off");
        let launch = Launch::default().flag("profile", LOCAL_PROFILE);
        let (mut settings, ()) = resolver.resolve(&launch).unwrap_or_else(|errors| panic!("{errors}"));
        settings.checkpoints.path = StorageLocation::Local(checkpoint_path.into());
        settings
    }
}

/// Fails if it is unsafe to assume the profile `local` for a job that was started without a profile.
fn check_implicit_profile(
    implicit_profile: ImplicitProfile,
    values: &MergedValues,
    launch: &Launch,
) -> Result<(), ConfigErrors> {
    let mut reason = implicit_profile.rejection_reason.or_else(|| local_profile::describe_production_resource(values));
    if reason.is_none() && !launch.is_started_by_cargo() {
        reason = local_profile::describe_remote_location(values);
    }
    let Some(reason) = reason else {
        return Ok(());
    };
    let error = BadValue::new(format_args!("no profile is chosen, and {reason}"))
        .help(format_args!("pass `--profile`, or set `STREAM_JOB_PROFILE`, to {}", implicit_profile.profile_choices));
    Err(ConfigErrors(vec![ConfigError::new("profile", None, error)]))
}

/// Rejects literal secrets in profiles, which are compiled into the binary, and in flags.
fn reject_literal_secrets(values: &mut MergedValues) {
    for value in values.iter_mut().filter(|value| value.has_literal_secret) {
        match value.origin.layer {
            Layer::DefaultTable | Layer::Profile => value.reject(literal_secret_error()),
            Layer::Flag => {
                let variable = key::to_variable_name(&value.name);
                value.reject(
                    BadValue::new("no flag takes a secret, since every user of the machine can see a command line")
                        .help(format_args!("set `{variable}`, or put it in a file given by `--config`")),
                );
            }
            _ => {}
        }
    }
}

/// Sorts `errors` by layer and line, with those that have no origin last, and masks the secrets in their messages.
fn sort_and_redact_errors(mut errors: Vec<ConfigError>, redactor: &Redactor) -> ConfigErrors {
    errors
        .sort_by_key(|error| (error.origin.is_none(), error.origin.as_ref().map(|origin| (origin.layer, origin.line))));
    for ConfigError { error, .. } in &mut errors {
        error.message = redactor.redact(&error.message);
        if let Some(help) = &mut error.help {
            *help = redactor.redact(help);
        }
    }
    ConfigErrors(errors)
}
