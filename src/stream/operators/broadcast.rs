//! Broadcast state: a lookup table that is replicated to every worker.
//!
//! Each row first goes to the worker that owns its key, which stores it as keyed state and forwards it to all workers.
//! So all replicas apply the changes of a key in the same order, and a checkpoint contains each row once. After a
//! restore, the owners send their rows again.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use crate::dataflow::{Batch, BufferedOutput, Codec, Operator, PartitionBuffers, Plan, Tick};
use crate::error::Result;
use crate::state::{Data, Key, SharedTable, ValueLayout};
use crate::stream::keyed_stream::KeyedRecord;
use crate::stream::{Emitter, KeyedStream, Stream};

/// A key with its new row (`Ok`) or a removal (`Err`).
///
/// It does not use `Option`, because MessagePack encodes `None` and `Some(None)` identically, and `V` may be an
/// `Option`.
type RowChange<K, V> = (K, Result<V, ()>);

type RemovalPredicate<V> = Arc<dyn Fn(&V) -> bool + Send + Sync>;

/// The stream of rows for a lookup table, created by [`KeyedStream::broadcast`].
///
/// Pass it to [`Stream::lookup`], which has an example.
#[must_use = "a broadcast stream does nothing until it is passed to `lookup`"]
pub struct BroadcastStream<K, V> {
    name: String,
    rows: KeyedStream<K, V>,
    is_removal: RemovalPredicate<V>,
    /// Whether the sources of the stream that calls `lookup` wait for the table's initial load.
    waits_for_initial_load: bool,
}

/// One worker's read-only replica of a broadcast table, which holds the latest row of each key.
///
/// See [`Stream::lookup`] for an example.
#[doc(alias("BroadcastState", "ReadOnlyBroadcastState"))]
pub struct BroadcastTable<K, V> {
    rows: hashbrown::HashMap<K, V>,
}

impl<K: Hash + Eq, V> BroadcastTable<K, V> {
    /// Returns the row of `key`, if there is one.
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.rows.get(key)
    }

    /// Iterates over all keys and rows, in arbitrary order.
    #[doc(alias = "immutableEntries")]
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.rows.iter()
    }

    fn apply_changes(&mut self, changes: &mut Batch<RowChange<K, V>>) {
        for (key, change) in changes.records.drain(..) {
            match change {
                Ok(row) => self.rows.insert(key, row),
                Err(()) => self.rows.remove(&key),
            };
        }
    }
}

impl<K: Key + Hash, V: Data + Clone> KeyedStream<K, V> {
    /// Turns the stream into a table of the latest record of each key, for [`Stream::lookup`]. Every worker holds the
    /// whole table in memory. `name` identifies the table in checkpoints.
    ///
    /// Whenever the job starts, it reads all available input from the table's sources before it reads the stream that
    /// calls `lookup`. [`without_waiting`](BroadcastStream::without_waiting) disables that.
    pub fn broadcast(self, name: &str) -> BroadcastStream<K, V> {
        BroadcastStream {
            name: name.to_owned(),
            rows: self,
            is_removal: Arc::new(|_| false),
            waits_for_initial_load: true,
        }
    }
}

impl<K: Key + Hash, V: Data + Clone> BroadcastStream<K, V> {
    /// Treats each record for which `is_removal` returns `true` as a tombstone, which removes its key from the table.
    pub fn remove_when(self, is_removal: impl Fn(&V) -> bool + Send + Sync + 'static) -> Self {
        Self { is_removal: Arc::new(is_removal), ..self }
    }

    /// Reads the stream that calls `lookup` while the table is still loading, as Flink does. The first lookups may
    /// then miss rows.
    pub fn without_waiting(self) -> Self {
        Self { waits_for_initial_load: false, ..self }
    }

    /// Adds the nodes that store the rows as keyed state and send each change to every worker. The returned changes
    /// arrive in `stage`.
    fn replicate_changes(self, stage: usize) -> Stream<RowChange<K, V>> {
        let Self { name, rows: KeyedStream { records: rows }, is_removal, .. } = self;
        rows.plan.borrow_mut().add_state::<K>(&name, "broadcast table", ValueLayout::of::<V>());
        let state_name = name.clone();
        let changes = rows.add_unary_node("broadcast", Some(&name), move |builder, output_port| {
            let operator = BroadcastOperator {
                table: builder.state.create_table(&state_name)?,
                is_removal: Arc::clone(&is_removal),
                output: BufferedOutput::new(output_port),
            };
            let operator = builder.add_operator(operator);
            Ok(move |input: &mut Batch<KeyedRecord<K, V>>| operator.borrow_mut().process_batch(input))
        });
        let codec = Some(Codec::new());
        let create_partitioner = || send_to_all_workers::<RowChange<K, V>>;
        let port = changes.plan.borrow_mut().add_exchange("copy", &changes.port, stage, codec, create_partitioner);
        Stream::new(&changes.plan, port)
    }
}

fn send_to_all_workers<T: Clone>(batch: &mut Batch<T>, buffers: &mut PartitionBuffers<T>) -> Result<()> {
    for record in batch.records.drain(..) {
        for worker_index in 1..buffers.worker_count() {
            buffers.send(worker_index, record.clone(), None);
        }
        buffers.send(0, record, None);
    }
    Ok(())
}

/// Stores the rows whose keys this worker owns, and emits each change.
struct BroadcastOperator<K, V> {
    table: SharedTable<K, V>,
    is_removal: RemovalPredicate<V>,
    output: BufferedOutput<RowChange<K, V>>,
}

impl<K: Key, V: Data + Clone> BroadcastOperator<K, V> {
    fn process_batch(&mut self, input: &mut Batch<KeyedRecord<K, V>>) -> Result<()> {
        for (hash, key, record) in input.records.drain(..) {
            let row = if (self.is_removal)(&record) { None } else { Some(record) };
            self.table.borrow_mut().set(hash, &key, row.clone());
            self.output.push((key, row.ok_or(())), None)?;
        }
        Ok(())
    }
}

impl<K: Key, V: Data + Clone> Operator for BroadcastOperator<K, V> {
    fn on_start(&mut self) -> Result<()> {
        let mut changes = Vec::new();
        RefCell::borrow(&self.table).for_each_restored(|_, key, row| changes.push((key.clone(), Ok(row.clone()))))?;
        for change in changes {
            self.output.push(change, None)?;
        }
        Ok(())
    }

    fn on_tick_end(&mut self, _tick: &mut Tick) -> Result<()> {
        self.output.flush()
    }
}

impl<T: Send + 'static> Stream<T> {
    /// Calls `function` on each record with read access to a broadcast `table`, and returns the records that it emits.
    ///
    /// This replaces Flink's `connect(broadcastStream).process(..)`. The table does not affect the watermark, and a
    /// lookup returns the current row regardless of the record's timestamp.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// # use stream_job::testing::TestJob;
    /// let mut test = TestJob::new(|job| {
    ///     let prices = job.test_source::<(char, u64)>("prices").key_by(|(item, _)| *item).broadcast("table");
    ///     job.test_source::<char>("orders")
    ///         .lookup(prices, |item, prices, out| out.push(prices.get(&item).map(|(_, cents)| *cents)))
    ///         .test_sink("out");
    /// })
    /// .start();
    /// test.feed("prices", [('a', 450_u64)]).feed("orders", ['a', 'b']);
    /// assert_eq!(test.output::<Option<u64>>("out"), [Some(450), None]);
    /// ```
    #[doc(alias("BroadcastProcessFunction", "BroadcastConnectedStream"))]
    pub fn lookup<K: Key + Hash, V: Data + Clone, U: Send + 'static>(
        self,
        table: BroadcastStream<K, V>,
        function: impl Fn(T, &BroadcastTable<K, V>, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        let rows_port = &table.rows.records.port;
        if table.waits_for_initial_load {
            let table_sources = &rows_port.properties.sources;
            let stream_sources = &self.port.properties.sources;
            add_source_dependencies(&mut self.plan.borrow_mut(), &table.name, table_sources, stream_sources);
        }
        // Both inputs reach `stage` through an exchange. Exchanges deliver in the order in which they were added, so
        // in each tick the table's changes are applied before the stream's records are processed.
        let stage = self.port.stage.max(rows_port.stage) + 1;
        let changes_port_id = table.replicate_changes(stage).port.id;
        let function = Arc::new(function);
        self.move_to_stage(stage).add_unary_node("lookup", None, move |builder, output_port| {
            let table = Rc::new(RefCell::new(BroadcastTable { rows: hashbrown::HashMap::new() }));
            let table_to_update = Rc::clone(&table);
            builder.connect(changes_port_id, move |changes: &mut Batch<RowChange<K, V>>| {
                table_to_update.borrow_mut().apply_changes(changes);
                Ok(())
            });
            let function = Arc::clone(&function);
            let mut emitter = Emitter::new();
            Ok(move |input: &mut Batch<T>| {
                let table = RefCell::borrow(&table);
                emitter.flat_map_batch(input, &output_port, |record, out| function(record, &table, out))
            })
        })
    }
}

/// Makes each of `stream_sources` wait for `table_sources`. Adds a validation error instead if that would create a
/// dependency cycle.
fn add_source_dependencies(plan: &mut Plan, table_name: &str, table_sources: &[usize], stream_sources: &[usize]) {
    let mut unvisited = table_sources.to_vec();
    while let Some(source_index) = unvisited.pop() {
        if stream_sources.contains(&source_index) {
            let source_name = &plan.sources[source_index].name;
            plan.add_validation_error(format!(
                "the table `{table_name}` cannot be loaded before the stream that calls `lookup`, because both need \
                 the source `{source_name}`; use a separate source for the table, or call `without_waiting` on it"
            ));
            return;
        }
        unvisited.extend(&plan.sources[source_index].predecessors);
    }
    for &source_index in stream_sources {
        plan.sources[source_index].predecessors.extend(table_sources);
    }
}
