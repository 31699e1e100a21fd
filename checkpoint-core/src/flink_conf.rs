//! Converts a Flink cluster's configuration file into settings, and reports the keys that have no equivalent.

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::ConfigError;
use crate::files::{ConfigEntry, ParsedFile, read_settings_file, yaml};
use crate::options::{SETTINGS, Setting, ValueType};
use crate::origin::Layer;
use crate::restart::RestartStrategy;

/// Maps the Flink key `restart-strategy.<strategy>.<flink_name>` to an argument of a [`RestartStrategy`].
pub(crate) struct RestartArgument {
    /// Flink's name for the strategy.
    pub(crate) strategy: &'static str,
    flink_name: &'static str,
    /// The name of the argument in this crate.
    pub(crate) name: &'static str,
    /// Flink's default, or `None` if this crate's default applies.
    flink_default: Option<&'static str>,
}

impl RestartArgument {
    const fn new(
        strategy: &'static str,
        flink_name: &'static str,
        name: &'static str,
        flink_default: Option<&'static str>,
    ) -> Self {
        Self { strategy, flink_name, name, flink_default }
    }

    pub(crate) fn flink_key(&self) -> String {
        format!("restart-strategy.{}.{}", self.strategy, self.flink_name)
    }

    fn is_duration(&self) -> bool {
        matches!(self.name, "delay" | "within" | "initial" | "max" | "reset_after")
    }
}

pub(crate) const RESTART_ARGUMENTS: [RestartArgument; 11] = [
    RestartArgument::new("fixed-delay", "attempts", "attempts", Some("1")),
    RestartArgument::new("fixed-delay", "delay", "delay", Some("1s")),
    RestartArgument::new("failure-rate", "max-failures-per-interval", "failures", Some("1")),
    RestartArgument::new("failure-rate", "failure-rate-interval", "within", Some("1min")),
    RestartArgument::new("failure-rate", "delay", "delay", Some("1s")),
    RestartArgument::new("exponential-delay", "initial-backoff", "initial", None),
    RestartArgument::new("exponential-delay", "max-backoff", "max", None),
    RestartArgument::new("exponential-delay", "backoff-multiplier", "multiplier", None),
    RestartArgument::new("exponential-delay", "jitter-factor", "jitter", None),
    RestartArgument::new("exponential-delay", "reset-backoff-threshold", "reset_after", None),
    RestartArgument::new("exponential-delay", "attempts-before-reset-backoff", "attempts", None),
];

/// The reason for ignoring a key that contains one of these substrings. The first match applies.
const IGNORE_REASONS: [(&[&str], &str); 6] = [
    (&["externalized-checkpoint-retention"], "checkpoints are always retained when the job stops"),
    (&["savepoint", "state-recovery"], "savepoints are made and used by the `savepoint` and `restore` commands"),
    (&["restart-strategy."], "the file does not choose that restart strategy"),
    (&["parallelism", "numberoftaskslots"], "parallelism is set by `workers`"),
    (&["state.backend.rocksdb."], "RocksDB is tuned by `rocksdb.preset` and `rocksdb.memory`"),
    (&["checkpoint", "state."], "there is no equivalent checkpoint setting"),
];
const DEFAULT_IGNORE_REASON: &str = "there is no equivalent setting";

/// The result of converting a Flink configuration file.
#[derive(Default)]
pub(crate) struct FlinkConf {
    /// The applicable entries, with this crate's setting names and value syntax.
    pub(crate) entries: Vec<ConfigEntry>,
    /// Warnings that list the ignored keys and lines.
    pub(crate) warnings: Vec<String>,
    pub(crate) errors: Vec<ConfigError>,
}

/// Reads the Flink configuration at `path`, which is either the file or the `conf` directory that contains it.
pub(crate) fn read_flink_conf(path: &Path) -> FlinkConf {
    let files_in_directory = ["flink-conf.yaml", "config.yaml"].map(|file_name| path.join(file_name));
    let path = files_in_directory.iter().find(|file| file.is_file()).map_or(path, |file| file.as_path());
    let contents = match read_settings_file(path) {
        Ok(contents) => contents,
        Err(error) => {
            return FlinkConf { errors: vec![ConfigError::without_setting(None, error)], ..Default::default() };
        }
    };

    let file_name = path.display().to_string();
    let mut file = ParsedFile::new(&file_name, Layer::FlinkConf);
    let mut warnings = Vec::new();
    let has_legacy_name = path.file_name().is_some_and(|name| name.to_string_lossy().contains("flink-conf"));
    if has_legacy_name && !yaml::has_nested_keys(&contents) {
        for line_number in yaml::parse_legacy_yaml(&contents, &mut file) {
            let location = file.origin_at(line_number).location();
            warnings
                .push(format!("{location} is not applied: the line is not `key: value`, with a space after the colon"));
        }
    } else {
        yaml::parse_standard_yaml(&contents, &mut file);
    }
    file.enforce_key_limit();

    let mut keys = UnappliedKeys::new(file.entries);
    let mut errors = file.errors;
    let entries = SETTINGS.iter().filter_map(|setting| keys.take_setting(setting, &mut errors)).collect();
    warnings.extend(keys.into_warnings(&file_name));
    FlinkConf { entries, warnings, errors }
}

/// The entries of a Flink configuration file that have not been converted into a setting.
struct UnappliedKeys {
    /// The entries that have not been examined yet, by lower-case key.
    pending: BTreeMap<String, ConfigEntry>,
    ignored_by_reason: BTreeMap<String, Vec<ConfigEntry>>,
}

impl UnappliedKeys {
    fn new(entries: Vec<ConfigEntry>) -> Self {
        // Huawei DLI prefixes the keys of a file system with `flink.hadoop.`.
        let normalize_key = |key: &str| key.to_ascii_lowercase().trim_start_matches("flink.hadoop.").to_owned();
        let pending = entries.into_iter().map(|entry| (normalize_key(&entry.key), entry)).collect();
        Self { pending, ignored_by_reason: BTreeMap::new() }
    }

    fn ignore_entry(&mut self, entry: ConfigEntry, reason: &str) {
        self.ignored_by_reason.entry(reason.to_owned()).or_default().push(entry);
    }

    /// Removes all Flink keys of `setting`, and returns the entry of the first key that has a value.
    fn take_preferred_entry(&mut self, setting: &Setting) -> Option<ConfigEntry> {
        let mut preferred: Option<ConfigEntry> = None;
        for &(flink_key, _) in setting.flink_keys {
            let Some(entry) = self.pending.remove(flink_key) else {
                continue;
            };
            if entry.value.trim().is_empty() {
                self.ignore_entry(entry, "there is no value");
            } else if let Some(preferred) = &preferred {
                self.ignore_entry(entry, &format!("`{}` takes precedence", preferred.key));
            } else {
                preferred = Some(entry);
            }
        }
        preferred
    }

    /// Removes the Flink keys of `setting`, and converts them into an entry for `setting`.
    fn take_setting(&mut self, setting: &Setting, errors: &mut Vec<ConfigError>) -> Option<ConfigEntry> {
        let entry = self.take_preferred_entry(setting)?;
        let flink_value = entry.value.trim();
        let value = match setting.value_type {
            ValueType::RestartStrategy => match self.take_restart_strategy(&entry) {
                Ok(strategy) => strategy.to_string(),
                Err(strategy_errors) => {
                    errors.extend(strategy_errors);
                    return None;
                }
            },
            ValueType::Backend => match convert_backend(flink_value) {
                Some(backend) => backend.to_owned(),
                None => {
                    self.ignore_entry(entry, "only the `fs` and `rocksdb` backends are supported");
                    return None;
                }
            },
            // Flink accepts a list of directories, of which the first is used.
            ValueType::LocalDirectory => flink_value.split([',', ';']).next().unwrap_or(flink_value).to_owned(),
            ValueType::Duration { .. } => add_default_unit(flink_value, "ms"),
            ValueType::Size { .. } => add_default_unit(flink_value, "b"),
            // Flink retains one checkpoint if the number is below 1.
            _ if setting.name == "keep" && flink_value.parse::<i32>().is_ok_and(|count| count < 1) => "1".to_owned(),
            _ => flink_value.to_owned(),
        };
        Some(ConfigEntry { key: setting.name.to_owned(), value, origin: entry.origin })
    }

    /// Removes the argument keys of the strategy that `strategy_entry` names, and builds that strategy.
    fn take_restart_strategy(&mut self, strategy_entry: &ConfigEntry) -> Result<RestartStrategy, Vec<ConfigError>> {
        let strategy_name = strategy_entry.value.trim().to_ascii_lowercase().replace(['-', '_'], "");
        let mut arguments = Vec::new();
        let mut origins = Vec::new();
        for argument in RESTART_ARGUMENTS.iter().filter(|argument| argument.strategy.replace('-', "") == strategy_name)
        {
            let (value, origin) = match (self.pending.remove(&argument.flink_key()), argument.flink_default) {
                (Some(entry), _) => (entry.value, entry.origin),
                (None, Some(default)) => (default.to_owned(), strategy_entry.origin.clone()),
                (None, None) => continue,
            };
            let value = if argument.is_duration() { add_default_unit(value.trim(), "ms") } else { value };
            arguments.push((argument.name, value));
            origins.push(origin);
        }
        let arguments: Vec<(&str, &str)> = arguments.iter().map(|(name, value)| (*name, value.as_str())).collect();
        RestartStrategy::from_parts(&strategy_entry.value, &arguments).map_err(|errors| {
            let errors = errors.into_iter().map(|(argument_index, error)| {
                let origin = argument_index.map_or(&strategy_entry.origin, |index| &origins[index]);
                ConfigError::invalid_value("restart", Some(origin), error)
            });
            errors.collect()
        })
    }

    /// Ignores all remaining entries, and returns one warning for each reason.
    fn into_warnings(mut self, file_name: &str) -> Vec<String> {
        for (key, entry) in std::mem::take(&mut self.pending) {
            let reason = IGNORE_REASONS
                .iter()
                .find(|(substrings, _)| substrings.iter().any(|substring| key.contains(substring)))
                .map_or(DEFAULT_IGNORE_REASON, |&(_, reason)| reason);
            self.ignore_entry(entry, reason);
        }
        let mut warnings = Vec::new();
        for (reason, entries) in self.ignored_by_reason {
            let keys: Vec<String> = entries.iter().map(format_key_and_line).collect();
            warnings.push(format!("not applied from {file_name}, because {reason}: {}", keys.join(", ")));
        }
        warnings
    }
}

/// Omits a key that does not have the syntax of a Flink key, because on a malformed line it could be a secret.
fn format_key_and_line(entry: &ConfigEntry) -> String {
    let key = &entry.key;
    let line_number = entry.origin.line.unwrap_or_default();
    let is_flink_key = key.contains(['.', '-']) && key.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_flink_key { format!("{key} (line {line_number})") } else { format!("line {line_number}") }
}

/// Converts a Flink backend name or factory class into a value for `backend`. Returns `None` if it is unsupported.
///
/// An unknown name is returned unchanged, so that validation reports it.
fn convert_backend(flink_value: &str) -> Option<&str> {
    let name = flink_value.to_ascii_lowercase();
    match name.rsplit_once('.') {
        Some((_, class)) if class.contains("rocksdb") => Some("rocksdb"),
        Some((_, class)) if class.starts_with("fsstate") || class.starts_with("hashmap") => Some("fs"),
        Some((_, "")) => Some(flink_value),
        Some(_) => None,
        None if name == "jobmanager" => Some("fs"),
        None if name == "forst" => None,
        None => Some(flink_value),
    }
}

/// Appends `unit` to a number without one, which Flink reads as milliseconds or bytes.
fn add_default_unit(value: &str, unit: &str) -> String {
    let is_number = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit());
    if is_number { format!("{value}{unit}") } else { value.to_owned() }
}
