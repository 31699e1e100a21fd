//! Converts the typed arguments of builder methods into entries.

use std::panic::Location;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::files::ConfigEntry;
use crate::origin::{Layer, Origin};
use crate::policy::{Backend, CheckpointingMode, RocksDbPreset};
use crate::restart::RestartStrategy;
use crate::value::reference::escape_references;
use crate::value::{Secret, Size, StorageLocation, format_duration};

/// A value that a builder method accepts for a setting: either a string, or a typed value such as a `Duration`.
pub trait SettingValue {
    /// Converts the value into the string that a file or a flag would contain.
    fn into_setting_string(self) -> String;
}

macro_rules! impl_setting_value_with_display {
    ($($type:ty),*) => {$(
        impl SettingValue for $type {
            fn into_setting_string(self) -> String {
                self.to_string()
            }
        }
    )*};
}

impl_setting_value_with_display!(&str, String, bool, i32, i64, u32, u64, usize, f64);
impl_setting_value_with_display!(Backend, CheckpointingMode, RocksDbPreset, RestartStrategy, StorageLocation, Size);

impl SettingValue for &Path {
    fn into_setting_string(self) -> String {
        self.display().to_string()
    }
}

impl SettingValue for PathBuf {
    fn into_setting_string(self) -> String {
        self.as_path().into_setting_string()
    }
}

impl SettingValue for Duration {
    fn into_setting_string(self) -> String {
        format_duration(self)
    }
}

impl SettingValue for Secret {
    fn into_setting_string(self) -> String {
        escape_references(self.expose())
    }
}

/// Creates an entry whose origin is the file and line of the user's builder call.
#[track_caller]
pub(super) fn create_entry_at_caller(layer: Layer, name: &str, value: impl SettingValue) -> ConfigEntry {
    let caller = Location::caller();
    let origin = Origin { layer, source: caller.file().to_owned(), line: Some(caller.line()) };
    ConfigEntry { key: name.to_owned(), value: value.into_setting_string(), origin }
}
