//! Errors in a job's settings.

use std::fmt::{self, Display};

use crate::origin::Origin;
use crate::value::BadValue;

/// The number of errors that [`ConfigErrors`] prints. It prints only the count of the rest.
const MAX_DISPLAYED_ERROR_COUNT: usize = 50;

/// One error in a job's settings, with its origin and a suggested fix.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConfigError {
    /// The name of the invalid setting. It is empty if the error concerns no single setting, as for a syntax error.
    pub setting_name: String,
    /// Where the invalid value was set, or `None` if a value is missing.
    pub origin: Option<Origin>,
    /// The complete message and the suggested fix.
    pub error: BadValue,
    /// The disabled Cargo feature, if enabling it would make the value valid.
    pub missing_feature: Option<&'static str>,
}

impl ConfigError {
    /// Creates an error whose message is that of `error`, unchanged.
    pub fn new(setting_name: &str, origin: Option<&Origin>, error: BadValue) -> Self {
        Self { setting_name: setting_name.to_owned(), origin: origin.cloned(), error, missing_feature: None }
    }

    /// Creates an error for the value of a setting. The message starts with ``invalid `setting_name`: ``.
    pub fn invalid_value(setting_name: &str, origin: Option<&Origin>, error: BadValue) -> Self {
        let message = format!("invalid `{setting_name}`: {}", error.message);
        Self::new(setting_name, origin, BadValue { message, help: error.help })
    }

    /// Creates an error for a setting that is set twice in one layer.
    pub fn duplicate_setting(setting_name: &str, origin: Option<&Origin>) -> Self {
        let error = BadValue::new(format_args!("`{setting_name}` is given twice")).help("keep one");
        Self::new(setting_name, origin, error)
    }

    /// Creates an error that concerns no single setting, such as an unreadable file.
    pub(crate) fn without_setting(origin: Option<&Origin>, error: BadValue) -> Self {
        Self::new("", origin, error)
    }
}

impl Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.error.message)?;
        if let Some(origin) = &self.origin
            && !origin.source.is_empty()
        {
            write!(formatter, "\n  --> {}", origin.location())?;
        }
        if let Some(help) = &self.error.help {
            write!(formatter, "\n  help: {help}")?;
        }
        Ok(())
    }
}

/// All errors in a job's settings. The list is never empty, and secrets in its messages are masked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigErrors(pub Vec<ConfigError>);

impl Display for ConfigErrors {
    /// Prefixes every error but the first with `error: `. The caller prints the first prefix, as for any other error.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, error) in self.0.iter().take(MAX_DISPLAYED_ERROR_COUNT).enumerate() {
            let separator = if index == 0 { "" } else { "\n\nerror: " };
            write!(formatter, "{separator}{error}")?;
        }
        if self.0.len() > MAX_DISPLAYED_ERROR_COUNT {
            write!(formatter, "\n\nand {} more", self.0.len() - MAX_DISPLAYED_ERROR_COUNT)?;
        }
        Ok(())
    }
}

impl std::error::Error for ConfigErrors {}
