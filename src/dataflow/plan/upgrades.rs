//! The rules with which a job restores the state that its earlier builds saved.

use crate::state::Migration;

/// The job's `rename`, `drop_state` and `migrate_state` calls. Each name is either `operator` or `operator/state`.
#[derive(Default)]
pub struct Upgrades {
    /// Pairs of an old and a new name, in the order in which they apply.
    pub renames: Vec<[String; 2]>,
    pub dropped: Vec<String>,
    pub migrations: Vec<(String, Migration)>,
}

/// Returns the part of `name` after `prefix`, if `name` equals `prefix` or continues it with a `/`.
pub fn strip_name_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.strip_prefix(prefix).filter(|suffix| suffix.is_empty() || suffix.starts_with('/'))
}

impl Upgrades {
    /// Returns the current name of the operator or state that a checkpoint stores as `saved_name`.
    pub fn apply_renames(&self, saved_name: &str) -> String {
        let mut name = saved_name.to_owned();
        for [old_name, new_name] in &self.renames {
            if let Some(suffix) = strip_name_prefix(&name, old_name) {
                name = format!("{new_name}{suffix}");
            }
        }
        name
    }

    /// Returns whether the job drops the state `name`, or the operator that it belongs to.
    pub fn is_dropped(&self, name: &str) -> bool {
        self.dropped.iter().any(|dropped_name| strip_name_prefix(name, dropped_name).is_some())
    }

    /// Returns the migrations of the state `declared_name` to versions above `version`, in ascending order.
    pub fn list_migrations_after(&self, declared_name: &str, version: u32) -> Vec<&Migration> {
        let mut migrations: Vec<_> = self
            .migrations
            .iter()
            .filter(|(name, migration)| name == declared_name && migration.version > version)
            .map(|(_, migration)| migration)
            .collect();
        migrations.sort_by_key(|migration| migration.version);
        migrations
    }
}
