//! Converts validated values into [`JobSettings`].
//!
//! A function that returns an `Option` returns `None` if a value that it needs is missing or invalid. The error for
//! that value has already been recorded.

use super::java_path::split_bucket_from_endpoint;
use crate::error::ConfigError;
use crate::key;
use crate::merge::{MergedValue, MergedValues};
use crate::options::SETTINGS;
use crate::origin::Origin;
use crate::policy::{CheckpointPolicy, RocksDbOptions};
use crate::profile::PROD_PROFILE;
use crate::schema::Definition;
use crate::settings::{
    ClusterConfig, JobSettings, KafkaSettings, ObsConfig, ResolvedSetting, S3Config, StatusListen, StoreConfig,
};
use crate::value::secret::MASK;
use crate::value::{BadValue, Secret, Size};

pub(super) fn build_job_settings(values: &MergedValues, profile_origin: Origin) -> Option<JobSettings> {
    let name = values.get_str("name")?;
    let profile = &values.profile;
    let cluster = match values.get_str("cluster.hosts") {
        Some(hosts) if hosts.contains(',') => Some(build_cluster_config(values, hosts)?),
        // A list of one host is a single process.
        _ => None,
    };
    Some(JobSettings {
        name: name.to_owned(),
        profile: profile.clone(),
        job_id: if profile == PROD_PROFILE { name.to_owned() } else { format!("{name}-{profile}") },
        checkpoints: build_checkpoint_policy(values)?,
        restart: values.get_parsed("restart")?,
        worker_count: values.get_parsed("workers")?,
        stores: build_store_config(values)?,
        kafka: build_kafka_settings(values),
        status_listen: match values.get_str("status.listen")? {
            "auto" => StatusListen::Auto,
            "off" => StatusListen::Off,
            address => StatusListen::Address(address.to_owned()),
        },
        status_public: values.get_parsed("status.public")?,
        cluster,
        resolved: list_resolved_settings(values, profile_origin),
        warnings: values.warnings.iter().map(|warning| values.redactor.redact(warning)).collect(),
        redactor: values.redactor.clone(),
        raw_values: values
            .iter()
            .filter_map(|value| Some((value.name.clone(), Secret::new(value.expanded.clone()?))))
            .collect(),
        windows_path_errors: values.iter().filter(|value| value.has_windows_path()).map(windows_path_error).collect(),
    })
}

fn build_checkpoint_policy(values: &MergedValues) -> Option<CheckpointPolicy> {
    Some(CheckpointPolicy {
        backend: values.get_parsed("backend")?,
        interval: values.get_duration("interval")?,
        path: values.get_parsed("path")?,
        mode: values.get_parsed("mode")?,
        timeout: values.get_duration("timeout")?,
        tolerable_failures: values.get_parsed("tolerable_failures")?,
        max_concurrent: values.get_parsed("max_concurrent")?,
        min_pause: values.get_duration("min_pause")?,
        retained_count: values.get_parsed("keep")?,
        retention_before_change: values.get_duration("keep_before_change")?,
        incremental: values.get_parsed("incremental")?,
        rocksdb: RocksDbOptions {
            preset: values.get_parsed("rocksdb.preset")?,
            memory_bytes: values.get_parsed::<Size>("rocksdb.memory")?.bytes(),
            log_size_bytes: values.get_parsed::<Size>("rocksdb.log_size")?.bytes(),
            log_count: values.get_parsed("rocksdb.log_count")?,
            directory: values.get_parsed("rocksdb.dir"),
        },
    })
}

fn build_store_config(values: &MergedValues) -> Option<StoreConfig> {
    let get_string = |name: &str| values.get_str(name).map(str::to_owned);
    let get_secret = |name: &str| values.get_str(name).map(Secret::new);
    Some(StoreConfig {
        obs: ObsConfig {
            endpoint: values.get_str("obs.endpoint").map(|endpoint| split_bucket_from_endpoint(endpoint).1),
            access_key: get_secret("obs.ak"),
            secret_key: get_secret("obs.sk"),
            token: get_secret("obs.token"),
        },
        s3: S3Config {
            endpoint: get_string("s3.endpoint"),
            region: get_string("s3.region"),
            access_key: get_secret("s3.access_key"),
            secret_key: get_secret("s3.secret_key"),
            token: get_secret("s3.token"),
            use_instance_role: values.get_parsed("s3.instance_role")?,
        },
        hdfs_user: get_string("hdfs.user"),
    })
}

fn build_cluster_config(values: &MergedValues, hosts: &str) -> Option<ClusterConfig> {
    Some(ClusterConfig {
        hosts: hosts.split(',').map(str::to_owned).collect(),
        process_index: values.get_parsed("cluster.index")?,
        secret: Secret::new(values.get_str("cluster.secret")?),
        timeout: values.get_duration("cluster.timeout")?,
    })
}

fn build_kafka_settings(values: &MergedValues) -> KafkaSettings {
    let mut kafka = KafkaSettings::default();
    for value in values.iter() {
        let Some(expanded) = &value.expanded else {
            continue;
        };
        if let Some(property) = key::strip_key_prefix(&value.name, "kafka.client") {
            kafka.client_properties.insert(property.to_owned(), expanded.clone());
        } else if let Some(rest) = key::strip_key_prefix(&value.name, "kafka.for")
            && let Some((connector_name, property)) = rest.split_once('.')
        {
            let properties = kafka.connector_properties.entry(connector_name.to_owned()).or_default();
            properties.insert(property.to_owned(), expanded.clone());
        }
    }
    kafka
}

/// Lists the profile, then the built-in settings in the order of [`SETTINGS`], then the config's fields by name.
fn list_resolved_settings(values: &MergedValues, profile_origin: Origin) -> Vec<ResolvedSetting> {
    let mut sorted_values: Vec<&MergedValue> = values.iter().collect();
    sorted_values.sort_by_key(|value| find_table_index(value).unwrap_or(usize::MAX));

    let mut resolved =
        vec![ResolvedSetting { name: "profile".to_owned(), value: values.profile.clone(), origin: profile_origin }];
    for value in sorted_values {
        if let Some(expanded) = &value.expanded {
            let masked = if value.is_secret { MASK.to_owned() } else { values.redactor.redact(expanded) };
            resolved.push(ResolvedSetting { name: value.name.clone(), value: masked, origin: value.origin.clone() });
        }
    }
    resolved
}

/// Returns the index in [`SETTINGS`] of the setting that `value` belongs to.
fn find_table_index(value: &MergedValue) -> Option<usize> {
    let setting_name = match value.definition {
        Definition::BuiltIn(setting) => setting.name,
        Definition::JavaPath(_) | Definition::Field { .. } => &value.name,
    };
    SETTINGS.iter().position(|setting| setting.name == setting_name)
}

fn windows_path_error(value: &MergedValue) -> ConfigError {
    let error = BadValue::new("it is a Windows path, and this machine is not Windows")
        .help(format_args!("give a path for this machine, for example with `{}`", key::to_flag_name(&value.name)));
    ConfigError::invalid_value(&value.name, Some(&value.origin), error)
}
