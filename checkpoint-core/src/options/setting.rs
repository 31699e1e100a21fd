//! The description of one built-in setting.

use super::kafka;
use super::value_type::ValueType;

/// A Flink version, as `(major, minor)`.
pub type FlinkVersion = (u8, u8);

/// The description of a built-in setting.
#[derive(Debug, Clone, Copy)]
pub struct Setting {
    /// The name. A name that ends in `.*` is a wildcard for all names with that prefix.
    pub name: &'static str,
    /// The type of the value.
    pub value_type: ValueType,
    /// The value if no layer sets one.
    pub default: DefaultValue,
    /// The description in `--help` and in the reference page, in full sentences.
    pub help: &'static str,
    /// The equivalent Flink keys, latest first, each with the first Flink version that prefers it.
    pub flink_keys: &'static [(&'static str, FlinkVersion)],
}

/// The value of a setting that no layer sets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DefaultValue {
    /// A fixed value.
    Constant(&'static str),
    /// The value of the first of these environment variables that is set, if any.
    EnvironmentVariables(&'static [&'static str]),
    /// A value that depends on the profile or on other settings. The string describes it for users.
    Computed(&'static str),
    /// No value.
    NoDefault,
}

impl Setting {
    /// Returns whether the setting matches many names, as `kafka.client.*` does.
    pub const fn is_wildcard(&self) -> bool {
        matches!(self.name.as_bytes(), [.., b'*'])
    }

    /// Returns whether the value is a secret. For a wildcard setting, that depends on the full `name`.
    pub(crate) fn is_secret(&self, name: &str) -> bool {
        self.value_type.is_secret() || kafka::is_secret_property(name)
    }

    /// Returns the key that `version` of Flink prefers for this setting, if it has one.
    #[cfg(feature = "flink-files")]
    pub(crate) fn find_flink_key(&self, version: FlinkVersion) -> Option<&'static str> {
        self.flink_keys.iter().find(|&&(_, since)| since <= version).map(|&(key, _)| key)
    }
}
