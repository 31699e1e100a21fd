//! Count windows. They reuse the strategy for tumbling and sliding time windows, with each record's index among the
//! records of its key as the timestamp.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::aggregate::ReduceAdapter;
use super::aligned_windows::{AlignedPanes, AlignedWindows};
use super::output::{ResultFn, WindowOutput};
use super::pane_store::{AggregateStore, FoldStore, PaneStore};
use super::record_store::RecordStore;
use super::slice_assigner::SliceAssigner;
use super::strategy::{AssignOutcome, NO_TIMER, TimeProgress, WindowContext, WindowStrategy};
use super::{AggregateFunction, TimeWindow};
use crate::dataflow::Batch;
use crate::error::{Error, Result};
use crate::state::{Data, Key};
use crate::stream::keyed_stream::KeyedRecord;
use crate::stream::{Emitter, KeyedStream, Stream};

/// The maximum size or slide of a count window.
const MAX_RECORD_COUNT: u64 = 1 << 50;

/// A keyed stream that is divided into windows by record count, created by [`KeyedStream::count_window`] or
/// [`KeyedStream::sliding_count_window`]. Complete it with [`aggregate`](Self::aggregate), [`reduce`](Self::reduce),
/// [`fold`](Self::fold) or [`process`](Self::process), whose `name` identifies the state in checkpoints.
///
/// A window fires when its last record arrives, and its results have that record's timestamp. An incomplete window does
/// not fire, even at the end of the input.
///
/// ```
/// # use stream_job::prelude::*;
/// # use stream_job::testing::TestJob;
/// let mut test = TestJob::new(|job| {
///     let readings = job.test_source::<u64>("in").key_by(|_| 'a');
///     readings.sliding_count_window(2, 1).reduce("sums", |earlier, later| earlier + later).test_sink("out");
/// })
/// .start();
/// test.feed("in", [1_u64, 2, 4]);
/// assert_eq!(test.output::<(char, u64)>("out"), [('a', 1), ('a', 3), ('a', 6)]);
/// ```
#[must_use = "windows do nothing until `aggregate`, `reduce`, `fold` or `process` is called"]
pub struct CountWindowedStream<K, T> {
    input: KeyedStream<K, T>,
    size: u64,
    slide: u64,
}

/// The state of one key. The field names are part of the checkpoint format.
#[derive(Serialize, Deserialize)]
struct CountWindowState<P> {
    /// The number of records that the key has received since this state was created.
    #[serde(rename = "seen")]
    record_count: i64,
    windows: AlignedPanes<P>,
}

impl<K: Key, T: Data + Clone> KeyedStream<K, T> {
    /// Divides the records of each key into tumbling windows of `size` records.
    pub fn count_window(self, size: u64) -> CountWindowedStream<K, T> {
        self.sliding_count_window(size, size)
    }

    /// Creates a window after every `slide` records of a key, like Flink's `countWindow(size, slide)`.
    ///
    /// Each window contains the key's last `size` records, or all of them if there have been fewer.
    #[doc(alias = "countWindow")]
    pub fn sliding_count_window(self, size: u64, slide: u64) -> CountWindowedStream<K, T> {
        CountWindowedStream { input: self, size, slide }
    }
}

impl<K: Key, T: Data + Clone> CountWindowedStream<K, T> {
    /// Aggregates each window incrementally with `function`, and emits `(key, result)` when the window fires.
    pub fn aggregate<A: AggregateFunction<T>>(self, name: &str, function: A) -> Stream<(K, A::Output)> {
        self.add_window_operator::<AggregateStore<A>, _>("aggregate", name, function, emit_with_key)
    }

    /// Reduces each window incrementally with `combine`, and emits `(key, result)` when the window fires.
    ///
    /// For sliding windows, `combine` also merges partial results, so it must be associative.
    pub fn reduce(self, name: &str, combine: impl Fn(T, T) -> T + Send + Sync + 'static) -> Stream<(K, T)> {
        self.add_window_operator::<AggregateStore<_>, _>("reduce", name, ReduceAdapter(combine), emit_with_key)
    }

    /// Maintains a value for each window, and emits `(key, value)` when the window fires.
    ///
    /// The value starts as `S::default()`, and `update` adds each record to it.
    pub fn fold<S: Data + Default + Clone>(
        self,
        name: &str,
        update: impl Fn(&mut S, T) + Send + Sync + 'static,
    ) -> Stream<(K, S)> {
        self.add_window_operator::<FoldStore<S, _>, _>("fold", name, update, emit_with_key)
    }

    /// Buffers all records of each window. When the window fires, calls `function` with the key and the records in
    /// arrival order.
    #[doc(alias = "apply")]
    pub fn process<U: Send + 'static>(
        self,
        name: &str,
        function: impl Fn(&K, Vec<T>, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        let result_fn = move |key: &K, _, records, output: &mut WindowOutput<U>| {
            output.emit_with(|out| function(key, records, out))
        };
        self.add_window_operator::<RecordStore<K, T>, U>("process", name, (), result_fn)
    }

    /// Validates the size and the slide.
    fn build_slice_assigner(&self) -> Result<SliceAssigner, String> {
        let validate_count = |parameter_name: &str, count: u64| match count {
            1..=MAX_RECORD_COUNT => Ok(count as i64),
            _ => Err(format!("its {parameter_name} is {count} records, and must be from 1 to {MAX_RECORD_COUNT}")),
        };
        let size = validate_count("size", self.size)?;
        let slide = validate_count("slide", self.slide)?;
        // The offset aligns the window ends, instead of the starts, to the multiples of the slide.
        SliceAssigner::new(size, slide, -size)
    }

    /// Adds the operator to the plan. `method_name` becomes part of the state's `kind`, which checkpoints store.
    fn add_window_operator<P: PaneStore<K, T>, U: Send + 'static>(
        self,
        method_name: &str,
        name: &str,
        function: P::Function,
        result_fn: impl ResultFn<K, P::Output, U>,
    ) -> Stream<U> {
        let assigner = self.build_slice_assigner();
        {
            let mut plan = self.input.records.plan.borrow_mut();
            if let Err(message) = &assigner {
                plan.add_validation_error(format!("window `{name}`: {message}"));
            }
            let kind = format!("window {method_name} (windows of {} records every {})", self.size, self.slide);
            plan.add_state::<K>(name, &kind, P::value_layout().nested_in(&["windows", "*", "1"]));
            P::declare_tables(&mut plan, name);
        }
        let state_name = name.to_owned();
        let function = Arc::new(function);
        let result_fn = Arc::new(result_fn);
        self.input.records.add_unary_node("count_window", Some(name), move |builder, output_port| {
            let mut strategy = AlignedWindows::new(assigner.clone().map_err(Error::settings)?);
            let table = builder.state.create_table::<K, CountWindowState<P::Pane>>(&state_name)?;
            let mut pane_store = P::open(&function, builder, &state_name)?;
            let result_fn = Arc::clone(&result_fn);
            let mut output = WindowOutput::new(output_port);
            // The progress never advances, so no record is late.
            let progress = TimeProgress::new(0);
            let mut slot_indexes = Vec::new();
            Ok(move |input: &mut Batch<KeyedRecord<K, T>>| {
                let table = &mut *table.borrow_mut();
                table.locate_slots(input.records.iter().map(|(hash, key, _)| (*hash, key)), &mut slot_indexes)?;
                for (batch_index, (hash, key, record)) in input.records.drain(..).enumerate() {
                    let slot = table.entry_at(slot_indexes[batch_index]);
                    let state = slot
                        .get_or_insert_with(|| CountWindowState { record_count: 0, windows: AlignedPanes::default() });
                    let record_index = state.record_count;
                    state.record_count += 1;
                    let on_fire = &mut |key: &K, window, value| {
                        output.timestamp = input.timestamps.get(batch_index).copied();
                        result_fn(key, window, value, &mut output)
                    };
                    let mut context =
                        WindowContext { key: (hash, &key), progress: &progress, pane_store: &mut pane_store, on_fire };
                    let outcome = strategy.add_record(&mut state.windows, &mut context, record_index, record)?;
                    let completes_window =
                        matches!(outcome, AssignOutcome::Added { timer_time } if timer_time == record_index);
                    if completes_window {
                        let next_timer_time = strategy.on_timer(&mut state.windows, &mut context, record_index)?;
                        if next_timer_time == NO_TIMER {
                            *slot = None;
                        }
                    }
                }
                output.flush()
            })
        })
    }
}

fn emit_with_key<K: Clone, V>(key: &K, _window: TimeWindow, value: V, output: &mut WindowOutput<(K, V)>) -> Result<()> {
    output.push((key.clone(), value))
}
