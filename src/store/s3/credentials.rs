//! The credentials that sign requests.

use std::sync::Arc;

use checkpoint_core::{ObsConfig, Redactor, S3Config, Secret};
use object_store::StaticCredentialProvider;
use object_store::aws::{AmazonS3Builder, AwsCredential, AwsCredentialProvider};

use super::endpoint::{OBS, S3, Service};
use super::transport::disabled_retry_config;
use crate::error::{Error, ErrorKind, Result};

/// A credential provider, and the redactor that removes its credentials from messages.
pub(super) struct Credentials {
    pub(super) provider: AwsCredentialProvider,
    pub(super) redactor: Redactor,
}

impl Credentials {
    /// Uses the static credentials in `config`, or the instance role if that is enabled and no key is set.
    pub(super) fn for_s3(config: &S3Config, region: &str) -> Result<Self> {
        if !config.use_instance_role || config.access_key.is_some() || config.secret_key.is_some() {
            let help_suffix = ", or set `s3.instance_role = true` to use this machine's role";
            return Self::from_secrets(&S3, [&config.access_key, &config.secret_key, &config.token], help_suffix);
        }
        // This is the only client without explicit credentials, and so the only one that can query a metadata service.
        let client = AmazonS3Builder::from_env()
            .with_region(region)
            .with_bucket_name("unused")
            .with_retry(disabled_retry_config())
            .build()
            .map_err(|error| Error::from_source(ErrorKind::Settings, error).context("cannot use `s3.instance_role`"))?;
        Ok(Self { provider: client.credentials().clone(), redactor: Redactor::default() })
    }

    /// Uses the static credentials in `config`.
    pub(super) fn for_obs(config: &ObsConfig) -> Result<Self> {
        Self::from_secrets(&OBS, [&config.access_key, &config.secret_key, &config.token], "")
    }

    /// Validates `secrets`, which are the access key, the secret key and the optional session token.
    ///
    /// `help_suffix` is appended to the error for a missing key.
    fn from_secrets(service: &Service, secrets: [&Option<Secret>; 3], help_suffix: &str) -> Result<Self> {
        let &Service { scheme, access_key_setting, secret_key_setting } = service;
        let values = secrets.map(|secret| secret.as_ref().map(Secret::expose).filter(|value| !value.is_empty()));
        let settings = [access_key_setting, secret_key_setting, &format!("{scheme}.token")];
        let mut redactor = Redactor::default();
        for (setting, value) in settings.into_iter().zip(values) {
            let Some(value) = value else { continue };
            if value.contains(char::is_control) {
                return Err(Error::settings(format_args!(
                    "`{setting}` has a line break or another control character; remove it"
                )));
            }
            redactor.add_secret(value);
        }
        let [Some(key_id), Some(secret_key), token] = values.map(|value| value.map(str::to_owned)) else {
            let missing_setting = if values[0].is_none() { access_key_setting } else { secret_key_setting };
            return Err(Error::settings(format_args!(
                "`{missing_setting}` is not set; set both `{access_key_setting}` and \
                 `{secret_key_setting}`{help_suffix}"
            )));
        };
        let provider = StaticCredentialProvider::new(AwsCredential { key_id, secret_key, token });
        Ok(Self { provider: Arc::new(provider), redactor })
    }
}
