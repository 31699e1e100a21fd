//! Describes the names that a job accepts: the built-in settings and the fields of its `JobConfig`.

mod const_checks;
mod const_string;
mod field;
mod field_kind;
mod settings_schema;

pub use const_checks::{ConstCheck, LiteralValue, filter_properties_entry, find_reserved_name, has_feature};
pub use const_string::ConstString;
pub use field::{Field, FieldRange};
pub use field_kind::FieldKind;
pub(crate) use settings_schema::Definition;
pub use settings_schema::SettingsSchema;
