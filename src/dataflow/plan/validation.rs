//! Validates the names and the upgrade rules of a plan.

use std::collections::BTreeSet;

use super::graph::Plan;
use crate::error::{Error, Result};
use crate::state::{Migration, find_value_differences};

const MAX_NAME_BYTES: usize = 200;

impl Plan {
    /// Records a validation error if `name` is invalid. `kind` says what is named, such as "state". Operator names
    /// need no call, because [`validate`](Self::validate) checks them.
    pub fn validate_name(&mut self, kind: &str, name: &str) {
        self.validation_errors.extend(find_name_error(kind, name));
    }

    /// Assigns the state versions and returns the finished plan, or one error that lists all validation errors.
    pub fn validate(mut self) -> Result<Self> {
        if self.sources.is_empty() {
            self.add_validation_error("the job has no source; add one with `job.source(..)`");
        }
        self.validate_operator_names();
        self.assign_state_versions();
        let upgrade_errors = self.find_upgrade_errors();
        self.validation_errors.extend(upgrade_errors);
        self.validation_errors.dedup();
        if self.validation_errors.is_empty() {
            Ok(self)
        } else {
            Err(Error::settings(self.validation_errors.join("\n")))
        }
    }

    fn validate_operator_names(&mut self) {
        let mut used_names = BTreeSet::new();
        for node in &self.nodes {
            let Some(name) = node.name.as_deref() else { continue };
            if let Some(message) = find_name_error(node.kind, name) {
                self.validation_errors.push(message);
            } else if !used_names.insert(name) {
                self.validation_errors.push(format!(
                    "two operators are named `{name}`; checkpoints identify state by name, so give the {} a unique \
                     name",
                    node.kind
                ));
            }
        }
    }

    /// Returns a message for each invalid `rename`, `drop_state` or `migrate_state` call.
    fn find_upgrade_errors(&self) -> Vec<String> {
        let mut errors = Vec::new();
        for [old_name, new_name] in &self.upgrades.renames {
            let call = format!("`job.rename({old_name:?}, {new_name:?})`");
            let final_name = self.upgrades.apply_renames(old_name);
            if self.has_name(old_name) {
                errors.push(format!(
                    "{call}: the job still has a `{old_name}`, whose state would be moved to `{new_name}` at every \
                     start"
                ));
            } else if !self.has_name(&final_name) && !self.upgrades.is_dropped(&final_name) {
                errors.push(format!(
                    "{call}: the job has nothing named `{final_name}`; the first argument must be the old name"
                ));
            }
        }
        for name in self.upgrades.dropped.iter().filter(|name| self.has_name(name)) {
            errors.push(format!(
                "`job.drop_state({name:?})`: the job still has a `{name}`, which would lose its state at every start; \
                 to reset the state once, give it a new name and drop the old name"
            ));
        }
        for (name, migration) in &self.upgrades.migrations {
            if let Some(message) = self.find_migration_error(name, migration) {
                errors.push(format!("`job.migrate_state({name:?}, {}, ..)`: {message}", migration.version));
            }
        }
        errors
    }

    /// Returns a message if `migration` cannot be applied to the state `name`.
    fn find_migration_error(&self, name: &str, migration: &Migration) -> Option<String> {
        let declared_states = || self.states.iter().filter(|state| state.name == state.descriptor.declared_name);
        let Some(state) = declared_states().find(|state| state.name == name) else {
            let names: Vec<_> = declared_states().map(|state| format!("`{}`", state.name)).collect();
            return Some(format!("the job has no such state; its states are [{}]", names.join(", ")));
        };
        if migration.version < 2 {
            return Some("a state begins at version 1, so its first migration is to version 2".to_owned());
        }
        let remaining_migrations = self.upgrades.list_migrations_after(name, migration.version - 1);
        let (consumer, expected_schema) = match remaining_migrations.get(1) {
            Some(next) if next.version == migration.version => {
                return Some(format!("the migration to version {} is given twice", migration.version));
            }
            Some(next) => (format!("the migration to version {}", next.version), &next.from),
            None => ("the state".to_owned(), &state.descriptor.value),
        };
        if let Some(message) = migration.to.validate_as_value() {
            return Some(message);
        }
        let differences = find_value_differences(&migration.to.schema, expected_schema);
        if differences.is_empty() {
            return None;
        }
        Some(format!("the return type is incompatible with {consumer}: {}", differences.join("; ")))
    }
}

/// Returns a message if `name` is not a valid name for an operator or state of the given `kind`.
fn find_name_error(kind: &str, name: &str) -> Option<String> {
    let has_invalid_character = name.contains(|character: char| character == '/' || character.is_control());
    let is_invalid = name.is_empty() || name.len() > MAX_NAME_BYTES || has_invalid_character;
    is_invalid.then(|| {
        format!(
            "{name:?} cannot name a {kind}: a name must have 1 to {MAX_NAME_BYTES} bytes, and no `/` or control \
             characters"
        )
    })
}
