//! Declares keyed state in a plan.

use super::graph::Plan;
use super::planned_state::PlannedState;
use crate::checkpoint::StateDescriptor;
use crate::state::{DecodeKeyFn, Key, TracedSchema, ValueLayout, decode_key_as_json, page_table_name};

impl Plan {
    /// Declares the state `name` with keys of type `K`.
    ///
    /// A checkpoint restores the state only if its stored `kind` is equal, so `kind` must include every parameter that
    /// affects the meaning of the values, such as a window size.
    pub fn add_state<K: Key>(&mut self, name: &str, kind: &str, layout: ValueLayout) {
        self.add_table::<K>(name, name, kind, layout);
    }

    /// Declares a collection such as [`PagedLists`](crate::state::PagedLists), which has a header table and a page
    /// table.
    pub fn add_paged_state<K: Key>(&mut self, name: &str, kind: &str, [header_layout, page_layout]: [ValueLayout; 2]) {
        self.add_state::<K>(name, kind, header_layout);
        self.add_table::<K>(&page_table_name(name), name, kind, page_layout);
    }

    /// Declares the table `name` as a part of the state `declared_name`, which is the name that users see. The keys of
    /// the table begin with a `K`.
    pub fn add_table<K: Key>(&mut self, name: &str, declared_name: &str, kind: &str, layout: ValueLayout) {
        self.add_erased_table(name, declared_name, kind, TracedSchema::of::<K>(), decode_key_as_json::<K>, layout);
    }

    /// The part of [`add_table`](Self::add_table) that is not generic, so that it is compiled only once.
    fn add_erased_table(
        &mut self,
        name: &str,
        declared_name: &str,
        kind: &str,
        key: TracedSchema,
        decode_key: DecodeKeyFn,
        layout: ValueLayout,
    ) {
        let key_errors = [&key].into_iter().chain(&layout.map_key).filter_map(TracedSchema::validate_as_key);
        let value_errors =
            [&layout.value].into_iter().chain(&layout.map_key).filter_map(TracedSchema::validate_as_value);
        for message in key_errors.chain(value_errors) {
            self.add_validation_error(format!("`{declared_name}`: {message}"));
        }
        let descriptor = StateDescriptor {
            declared_name: declared_name.to_owned(),
            kind: kind.to_owned(),
            version: 1,
            key: key.schema,
            map_key: layout.map_key.as_ref().map(|map_key| map_key.schema.clone()),
            value: layout.value.schema.clone(),
        };
        self.states.push(PlannedState { name: name.to_owned(), descriptor, layout, decode_key });
    }

    /// Returns whether the plan has an operator or a state named `name`.
    pub fn has_name(&self, name: &str) -> bool {
        self.nodes.iter().any(|node| node.name.as_deref() == Some(name))
            || self.states.iter().any(|state| state.descriptor.declared_name == name)
    }

    /// Sets the version of each state to that of its last migration, or to 1 if it has none.
    pub(super) fn assign_state_versions(&mut self) {
        for state in &mut self.states {
            let last_migration = self.upgrades.list_migrations_after(&state.descriptor.declared_name, 1).pop();
            state.descriptor.version = last_migration.map_or(1, |migration| migration.version);
        }
    }
}
