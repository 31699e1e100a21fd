use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::backing_store::{BackingStore, ChangeSupplier, EntryVisitor, LookupVisitor, MemoryBudget};
use super::erased::AnyTable;
use super::slots::Table;
use crate::error::Result;
use crate::state::KeyHasher;

impl<K, V> Table<K, V> {
    pub(crate) fn slot_count(&self) -> usize {
        self.slots.len()
    }
}

/// A backing store in which every key has the value 7.
struct ConstantStore(MemoryBudget);

impl BackingStore for ConstantStore {
    fn multi_get(&self, _table_id: u16, storage_keys: &[&[u8]], on_found: &mut LookupVisitor<'_>) -> Result<()> {
        for key_index in 0..storage_keys.len() {
            on_found(key_index, &[7])?;
        }
        Ok(())
    }

    fn scan(&self, _: u16, _: &[u8], _: usize, _: &mut EntryVisitor<'_>) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn write_changes(&self, _table_id: u16, _next_changes: &mut ChangeSupplier<'_>) -> Result<()> {
        panic!("unexpected write-back: all entries fit in the budget")
    }

    fn memory_budget(&self) -> &MemoryBudget {
        &self.0
    }
}

#[test]
fn peek_returns_dirty_values_and_caches_nothing() {
    let mut table = Table::<u8, u8>::new("numbers".into(), 0);
    let mut hasher = KeyHasher::default();
    let budget = MemoryBudget { limit_bytes: (1 << 20).into(), used_bytes: 0.into() };
    table.set_backing_store(Rc::new(ConstantStore(budget)), true);
    table.set(hasher.hash(&0u8).unwrap(), &0, Some(1));
    table.set(hasher.hash(&1u8).unwrap(), &1, None);
    let values = [0u8, 1, 2].map(|key| table.peek(hasher.hash(&key).unwrap(), &key, |value| value.copied()).unwrap());
    assert_eq!(values, [Some(1), None, Some(7)]);
    assert_eq!(table.slot_count(), 2);
}

#[test]
fn estimates_memory_of_flattened_values() {
    #[derive(Serialize, Deserialize)]
    struct Body {
        content: String,
    }
    #[derive(Serialize, Deserialize)]
    struct Document {
        #[serde(flatten)]
        body: Body,
    }
    let mut table = Table::new("documents".into(), 0);
    let document = Document { body: Body { content: "-".repeat(100_000) } };
    table.set(KeyHasher::default().hash(&0u8).unwrap(), &0u8, Some(document));
    let estimated_bytes = table.estimate_memory();
    assert!((100_000..300_000).contains(&estimated_bytes), "{estimated_bytes}");
}
