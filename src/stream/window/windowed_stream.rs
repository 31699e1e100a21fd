//! The public methods that define time windows and their functions.

use std::time::Duration;

use super::aggregate::ReduceAdapter;
use super::output::WindowOutput;
use super::pane_store::{AggregateStore, FoldStore};
use super::record_store::RecordStore;
use super::{AggregateFunction, TimeWindow, WindowAssigner};
use crate::dataflow::Port;
use crate::error::Result;
use crate::state::{Data, Key};
use crate::stream::{Emitter, KeyedStream, Stream};

/// A keyed stream that is divided into time windows, created by [`KeyedStream::window`]. Complete it with
/// [`aggregate`](Self::aggregate), [`reduce`](Self::reduce), [`fold`](Self::fold) or [`process`](Self::process), whose
/// `name` identifies the state in checkpoints, like Flink's `uid`.
///
/// An event-time window fires when the watermark reaches its [`max_timestamp`](TimeWindow::max_timestamp), which is
/// also the timestamp of its results. A window without records does not fire.
///
/// ```
/// # use std::time::Duration;
/// # use stream_job::prelude::*;
/// # use stream_job::testing::TestJob;
/// let mut test = TestJob::new(|job| {
///     job.test_source::<(char, i64)>("clicks")
///         .assign_timestamps_and_watermarks(|(_, time)| *time, WatermarkStrategy::for_monotonous_timestamps())
///         .key_by(|(page, _)| *page)
///         .window(TumblingEventTimeWindows::of(Duration::from_secs(1)))
///         .aggregate("counts", Count)
///         .map(|(page, window, count)| (page, window.start, count))
///         .test_sink("out");
/// })
/// .start();
/// test.feed("clicks", [('a', 100_i64), ('a', 999), ('a', 1000)]);
/// assert_eq!(test.output::<(char, i64, u64)>("out"), [('a', 0, 2)]);
/// ```
#[doc(alias = "AllWindowedStream")]
#[must_use = "windows do nothing until `aggregate`, `reduce`, `fold` or `process` is called"]
pub struct WindowedStream<K, T> {
    pub(super) input: KeyedStream<K, T>,
    /// `window` adds the node immediately, because it must precede any node that reads the late stream.
    pub(super) node_index: usize,
    pub(super) assigner: WindowAssigner,
    pub(super) allowed_lateness: Duration,
    pub(super) late_port: Option<Port>,
}

impl<K: Key, T: Data + Clone> KeyedStream<K, T> {
    /// Divides the records of each key into the time windows that `assigner` defines.
    ///
    /// See [`WindowedStream`] for an example.
    pub fn window(self, assigner: WindowAssigner) -> WindowedStream<K, T> {
        let node_index = self.records.plan.borrow_mut().add_node("window", None, &[&self.records.port]);
        WindowedStream { input: self, node_index, assigner, allowed_lateness: Duration::ZERO, late_port: None }
    }
}

impl<T: Data + Clone> Stream<T> {
    /// Divides the whole stream into the time windows that `assigner` defines.
    ///
    /// All records get the key `()`, so one worker processes all of them.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stream_job::prelude::*;
    /// fn find_max_per_minute(counts: Stream<u64>) -> Stream<u64> {
    ///     let windows = counts.window_all(TumblingEventTimeWindows::of(Duration::from_mins(1)));
    ///     windows.reduce("max", u64::max).map(|((), _window, max_count)| max_count)
    /// }
    /// ```
    pub fn window_all(self, assigner: WindowAssigner) -> WindowedStream<(), T> {
        self.key_by(|_| ()).window(assigner)
    }
}

impl<K: Key, T: Data + Clone> WindowedStream<K, T> {
    /// Retains each event-time window for `lateness` after it has fired. Each record that arrives for the window in
    /// that time fires it again, with an updated result.
    pub fn allowed_lateness(self, lateness: Duration) -> Self {
        Self { allowed_lateness: lateness, ..self }
    }

    /// Returns the windowed stream and a stream of its late records, which would otherwise be dropped.
    ///
    /// A record is late if all of its windows have fired and their allowed lateness has passed.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stream_job::prelude::*;
    /// fn count_clicks(clicks: KeyedStream<Text, u64>, late_output: &Output) -> Stream<(Text, TimeWindow, u64)> {
    ///     let (windows, late_clicks) = clicks
    ///         .window(TumblingEventTimeWindows::of(Duration::from_mins(1)))
    ///         .allowed_lateness(Duration::from_mins(10))
    ///         .side_output_late_data();
    ///     late_clicks.sink("late", late_output, Json);
    ///     windows.aggregate("counts", Count)
    /// }
    /// ```
    pub fn side_output_late_data(mut self) -> (Self, Stream<T>) {
        let plan = &self.input.records.plan;
        let port = plan.borrow_mut().add_port(self.node_index);
        if self.late_port.replace(port.clone()).is_some() {
            plan.borrow_mut().add_validation_error(
                "`side_output_late_data` is called twice on one window; call it once and `fork` the late stream",
            );
        }
        let late_stream = Stream::new(plan, port);
        (self, late_stream)
    }

    /// Aggregates each window incrementally with `function`, and emits `(key, window, result)` when the window fires.
    pub fn aggregate<A: AggregateFunction<T>>(self, name: &str, function: A) -> Stream<(K, TimeWindow, A::Output)> {
        self.add_window_operator::<AggregateStore<A>, _>("aggregate", name, function, emit_with_window)
    }

    /// Reduces each window incrementally with `combine`, and emits `(key, window, result)` when the window fires.
    ///
    /// For sliding and session windows, `combine` also merges partial results, so it must be associative.
    pub fn reduce(self, name: &str, combine: impl Fn(T, T) -> T + Send + Sync + 'static) -> Stream<(K, TimeWindow, T)> {
        self.add_window_operator::<AggregateStore<_>, _>("reduce", name, ReduceAdapter(combine), emit_with_window)
    }

    /// Maintains a value for each window, and emits `(key, window, value)` when the window fires.
    ///
    /// The value starts as `S::default()`, and `update` adds each record to it. Such values cannot be merged, so `fold`
    /// does not support session windows, and it adds a record separately to each of its sliding windows.
    /// [`aggregate`](Self::aggregate) has neither limitation.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stream_job::prelude::*;
    /// fn sum_hourly_revenue(sales: KeyedStream<Text, u32>) -> Stream<(Text, TimeWindow, u64)> {
    ///     let windows = sales.window(TumblingEventTimeWindows::of(Duration::from_hours(1)));
    ///     windows.fold("revenue", |sum: &mut u64, cents| *sum += u64::from(cents))
    /// }
    /// ```
    pub fn fold<S: Data + Default + Clone>(
        self,
        name: &str,
        update: impl Fn(&mut S, T) + Send + Sync + 'static,
    ) -> Stream<(K, TimeWindow, S)> {
        self.add_window_operator::<FoldStore<S, _>, _>("fold", name, update, emit_with_window)
    }

    /// Buffers all records of each window. When the window fires, calls `function` with the key, the window and the
    /// records.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stream_job::prelude::*;
    /// fn compute_medians(latencies: KeyedStream<Text, u32>) -> Stream<(Text, i64, u32)> {
    ///     let windows = latencies.window(TumblingEventTimeWindows::of(Duration::from_mins(1)));
    ///     windows.process("medians", |service, window, mut latencies, out| {
    ///         latencies.sort_unstable();
    ///         out.push((service.clone(), window.start, latencies[latencies.len() / 2]));
    ///     })
    /// }
    /// ```
    #[doc(alias = "ProcessWindowFunction")]
    pub fn process<U: Send + 'static>(
        self,
        name: &str,
        function: impl Fn(&K, TimeWindow, Vec<T>, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        let result_fn = move |key: &K, window, records, output: &mut WindowOutput<U>| {
            output.emit_with(|out| function(key, window, records, out))
        };
        self.add_window_operator::<RecordStore<K, T>, U>("process", name, (), result_fn)
    }

    /// An alias of [`process`](Self::process), under the name of Flink's older method.
    #[doc(alias = "WindowFunction")]
    pub fn apply<U: Send + 'static>(
        self,
        name: &str,
        function: impl Fn(&K, TimeWindow, Vec<T>, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        self.process(name, function)
    }
}

fn emit_with_window<K: Clone, V>(
    key: &K,
    window: TimeWindow,
    value: V,
    output: &mut WindowOutput<(K, TimeWindow, V)>,
) -> Result<()> {
    output.push((key.clone(), window, value))
}
