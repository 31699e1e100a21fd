//! The configuration layer, file and line that set a value.

use std::fmt::{self, Display};

/// A source of settings. The variants are in ascending order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layer {
    /// The built-in default.
    Default,
    /// The file given by `--flink-conf`.
    FlinkConf,
    /// The `[default]` table of the profile file.
    DefaultTable,
    /// The `#[stream_job]` attribute, or the equivalent builder calls.
    Attribute,
    /// The table or file of the selected profile.
    Profile,
    /// The file given by `--config`.
    ConfigFile,
    /// An environment variable.
    Environment,
    /// A command-line flag.
    Flag,
}

/// The layer, file and line that set a value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    /// The configuration layer.
    pub layer: Layer,
    /// The name of the file, variable or flag. For a default, it says what the default is derived from, or is empty.
    pub source: String,
    /// The 1-based line number, if `source` is a file.
    pub line: Option<u32>,
}

impl Origin {
    /// Returns `file:line`, or the name of the variable or flag.
    pub fn location(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}", self.source),
            None => self.source.clone(),
        }
    }
}

impl Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.layer {
            Layer::Default => "default",
            Layer::FlinkConf => "Flink file",
            Layer::DefaultTable => "[default] table",
            Layer::Attribute => "attribute",
            Layer::Profile => "profile",
            Layer::ConfigFile => "config file",
            Layer::Environment => "environment",
            Layer::Flag => "flag",
        })?;
        if !self.source.is_empty() {
            write!(formatter, " ({})", self.location())?;
        }
        Ok(())
    }
}
