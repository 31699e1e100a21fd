//! The declaration of a table of keyed state.

use crate::checkpoint::StateDescriptor;
use crate::state::{DecodeKeyFn, ValueLayout};

/// One table of keyed state in a plan.
pub struct PlannedState {
    /// The name of the table. It differs from `descriptor.declared_name` for an auxiliary table, such as a page table.
    pub name: String,
    /// The description that checkpoints store, and that a restore compares.
    pub descriptor: StateDescriptor,
    pub layout: ValueLayout,
    pub decode_key: DecodeKeyFn,
}
