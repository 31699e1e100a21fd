//! Collects the Flink entries and comments of an export.

use std::fmt::Display;
use std::time::Duration;

use crate::options::{FlinkVersion, Setting};
use crate::report::format::format_comment;
use crate::value::format_duration;

const COMMENT_WIDTH_CHARS: usize = 110;

/// The lines of an export, in output order.
pub(super) struct ExportBuilder {
    /// The target version of Flink.
    pub(super) version: FlinkVersion,
    /// Each line with the name of the built-in setting that it belongs to, or with an empty name.
    lines: Vec<(&'static str, Line)>,
}

enum Line {
    Entry { flink_key: String, value: String },
    Comment(String),
}

impl ExportBuilder {
    pub(super) fn new(version: FlinkVersion) -> Self {
        Self { version, lines: Vec::new() }
    }

    /// Returns the key of `setting_name` in the target version.
    pub(super) fn find_flink_key(&self, setting_name: &str) -> Option<&'static str> {
        Setting::find(setting_name)?.find_flink_key(self.version)
    }

    /// Adds an entry with the key of `setting_name` in the target version, or a comment if that version has none.
    pub(super) fn add_setting(&mut self, setting_name: &'static str, value: impl Display) {
        match self.find_flink_key(setting_name) {
            Some(flink_key) => self.add_entry(setting_name, flink_key, value),
            None => {
                self.add_comment(setting_name, format_args!("`{setting_name}` ({value}) has no key in this release."));
            }
        }
    }

    pub(super) fn add_entry(&mut self, setting_name: &'static str, flink_key: &str, value: impl Display) {
        self.lines.push((setting_name, Line::Entry { flink_key: flink_key.to_owned(), value: value.to_string() }));
    }

    pub(super) fn add_comment(&mut self, setting_name: &'static str, comment: impl Display) {
        self.lines.push((setting_name, Line::Comment(comment.to_string())));
    }

    /// Renders the lines of the settings that `includes_setting` accepts. `format_entry` receives a key and a value.
    pub(super) fn render(
        &self,
        includes_setting: impl Fn(&str) -> bool,
        format_entry: impl Fn(&str, &str) -> String,
    ) -> String {
        let lines = self.lines.iter().filter(|(setting_name, _)| includes_setting(setting_name));
        lines
            .map(|(_, line)| match line {
                Line::Entry { flink_key, value } => format_entry(flink_key, value) + "\n",
                Line::Comment(comment) => format_export_comment(comment),
            })
            .collect()
    }

    /// Returns whether the target version reads `config.yaml`.
    ///
    /// Older versions read `flink-conf.yaml`, which has no quoting, and in which every `#` starts a comment.
    pub(super) fn is_standard_yaml(&self) -> bool {
        self.version >= (1, 19)
    }
}

pub(super) fn format_export_comment(comment: &str) -> String {
    format_comment(comment, COMMENT_WIDTH_CHARS)
}

/// Formats `duration` as Flink stores it: truncated to milliseconds, and limited to a Java `long`.
pub(super) fn format_flink_duration(duration: Duration) -> String {
    format_duration(Duration::from_millis(duration.as_millis().min(i64::MAX as u128) as u64))
}
