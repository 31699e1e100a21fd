//! A builder for the checkpoint settings.

use super::setting_value::{SettingValue, create_entry_at_caller};
use crate::files::ConfigEntry;
use crate::origin::Layer;

/// A builder for the checkpoint settings.
///
/// Pass it to [`ProfileResolver::checkpoints`](crate::ProfileResolver::checkpoints).
#[derive(Debug, Clone, Default)]
pub struct CheckpointConfigurator {
    pub(super) entries: Vec<ConfigEntry>,
}

macro_rules! define_setters {
    ($($method:ident => $setting_name:literal,)*) => {
        /// The `(setting name, method name)` of every setter.
        pub const METHODS: &[(&str, &str)] = &[$(($setting_name, stringify!($method))),*];
        $(
            #[doc = concat!("Sets `", $setting_name, "`.")]
            #[must_use]
            #[track_caller]
            pub fn $method(mut self, value: impl SettingValue) -> Self {
                self.entries.push(create_entry_at_caller(Layer::Attribute, $setting_name, value));
                self
            }
        )*
    };
}

impl CheckpointConfigurator {
    /// Creates a builder in which every checkpoint setting has its default value.
    pub fn new() -> Self {
        Self::default()
    }

    define_setters! {
        backend => "backend",
        interval => "interval",
        path => "path",
        mode => "mode",
        timeout => "timeout",
        tolerable_failures => "tolerable_failures",
        max_concurrent => "max_concurrent",
        min_pause => "min_pause",
        keep => "keep",
        keep_before_change => "keep_before_change",
        incremental => "incremental",
        rocksdb_preset => "rocksdb.preset",
        rocksdb_memory => "rocksdb.memory",
        rocksdb_log_size => "rocksdb.log_size",
        rocksdb_log_count => "rocksdb.log_count",
        rocksdb_dir => "rocksdb.dir",
    }
}
