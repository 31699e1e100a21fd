//! The table of built-in settings. The macros, the resolver, `--help` and `docs/settings.md` are all derived from it.

mod cluster;
mod definitions;
pub mod kafka;
mod lookup;
mod setting;
mod validators;
mod value_type;

pub(crate) use definitions::{JAVA_PATH_KEYS, MAX_WORKER_COUNT};
pub use definitions::{RESERVED_FLAG_NAMES, SETTINGS};
pub use lookup::create_unknown_setting_error;
pub(crate) use lookup::{find_closest_setting, find_setting_by_flink_key};
pub use setting::{DefaultValue, FlinkVersion, Setting};
pub(crate) use validators::MAX_DURATION;
pub use value_type::ValueType;
