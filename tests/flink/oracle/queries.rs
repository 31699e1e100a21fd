//! The Rust equivalents of the queries in `java/Queries.java`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_job::prelude::*;
use stream_job::window::{AggregateFunction, Side, TimeWindow, WindowAssigner};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Event {
    pub is_left: bool,
    pub key: i64,
    pub time: i64,
    /// Unique among the events of a case.
    pub value: i64,
}

/// The parameters of a time window, in milliseconds.
#[derive(Debug, Clone, Copy)]
pub struct WindowOptions {
    pub size: u64,
    /// 0 selects session windows, with `size` as the gap.
    pub slide: u64,
    pub offset: i64,
    pub allowed_lateness: u64,
}

#[derive(Debug, Clone, Copy)]
pub enum Query {
    Window(WindowOptions),
    Count { size: u64, slide: u64 },
    Join(WindowOptions),
    CoGroup(WindowOptions),
    IntervalJoin { lower: i64, upper: i64, is_exclusive: bool },
    Timers,
}

/// The method that computes a window's result. Each stores different state, and all must match Flink's `apply`.
#[derive(Debug, Clone, Copy)]
pub enum WindowFunction {
    Process,
    Aggregate,
    Fold,
}

impl Query {
    /// Formats the query as the arguments of `Queries.build` in Java.
    pub fn format_arguments(self) -> String {
        let format_options = |WindowOptions { size, slide, offset, allowed_lateness }| {
            format!("{size} {slide} {offset} {allowed_lateness}")
        };
        match self {
            Self::Window(options) => format!("window {}", format_options(options)),
            Self::Count { size, slide } => format!("count {size} {slide}"),
            Self::Join(options) => format!("join {}", format_options(options)),
            Self::CoGroup(options) => format!("co_group {}", format_options(options)),
            Self::IntervalJoin { lower, upper, is_exclusive } => {
                format!("interval_join {lower} {upper} {}", u8::from(is_exclusive))
            }
            Self::Timers => "timers".to_owned(),
        }
    }

    /// Returns the window functions to test this query with.
    pub fn window_functions(self) -> &'static [WindowFunction] {
        match self {
            Self::Window(WindowOptions { slide: 0, .. }) => &[WindowFunction::Process, WindowFunction::Aggregate],
            Self::Window(_) | Self::Count { .. } => {
                &[WindowFunction::Process, WindowFunction::Aggregate, WindowFunction::Fold]
            }
            _ => &[WindowFunction::Process],
        }
    }

    pub fn build_stream(self, events: Stream<Event>, function: WindowFunction) -> Stream<String> {
        match self {
            Self::Window(options) => build_time_window(key_events(events), options, function),
            Self::Count { size, slide } => build_count_window(key_events(events), size, slide, function),
            Self::Join(options) => {
                let (left, right) = split_sides(events);
                left.join(right).window(options.build_assigner()).apply("join", format_pair)
            }
            Self::CoGroup(options) => {
                let (left, right) = split_sides(events);
                left.co_group(right).window(options.build_assigner()).apply("groups", |_, _, left, right, out| {
                    out.push(format!("{} {}", format_values(left), format_values(right)));
                })
            }
            Self::IntervalJoin { lower, upper, is_exclusive } => {
                let (left, right) = split_sides(events);
                let join = left.interval_join(right).between(lower, upper);
                let join = if is_exclusive { join.lower_bound_exclusive().upper_bound_exclusive() } else { join };
                let (join, late) = join.side_output_late_data();
                let late = late.map(|(Side::Left(event) | Side::Right(event))| format_late_event(event));
                join.process("join", |left, right, out| out.push(format_pair(left, right))).union(late)
            }
            Self::Timers => build_timer_process(key_events(events)),
        }
    }
}

impl WindowOptions {
    fn build_assigner(self) -> WindowAssigner {
        let [size, slide, offset] = [self.size, self.slide, self.offset.unsigned_abs()].map(Duration::from_millis);
        let assigner = match self.slide {
            0 => return EventTimeSessionWindows::with_gap(size),
            _ if size == slide => TumblingEventTimeWindows::of(size),
            _ => SlidingEventTimeWindows::of(size, slide),
        };
        if self.offset < 0 { assigner.with_negative_offset(offset) } else { assigner.with_offset(offset) }
    }
}

fn key_events(events: Stream<Event>) -> KeyedStream<i64, Event> {
    events.key_by(|event| event.key)
}

fn split_sides(events: Stream<Event>) -> (KeyedStream<i64, Event>, KeyedStream<i64, Event>) {
    let (left, right) = events.fork();
    (key_events(left.filter(|event| event.is_left)), key_events(right.filter(|event| !event.is_left)))
}

fn format_values(events: Vec<Event>) -> String {
    let mut values: Vec<i64> = events.iter().map(|event| event.value).collect();
    values.sort_unstable();
    format!("{values:?}")
}

fn format_pair(left: &Event, right: &Event) -> String {
    format!("{} {}", left.value, right.value)
}

fn format_late_event(event: Event) -> String {
    format!("late {}", event.value)
}

/// Collects all events of a window.
struct CollectEvents;

impl AggregateFunction<Event> for CollectEvents {
    type Accumulator = Vec<Event>;
    type Output = Vec<Event>;

    fn create_accumulator(&self) -> Vec<Event> {
        Vec::new()
    }

    fn add(&self, accumulator: &mut Vec<Event>, event: Event) {
        accumulator.push(event);
    }

    fn merge(&self, accumulator: &mut Vec<Event>, other: &Vec<Event>) {
        accumulator.extend(other);
    }

    fn get_result(&self, accumulator: Vec<Event>) -> Vec<Event> {
        accumulator
    }
}

fn build_time_window(
    events: KeyedStream<i64, Event>,
    options: WindowOptions,
    function: WindowFunction,
) -> Stream<String> {
    let allowed_lateness = Duration::from_millis(options.allowed_lateness);
    let (windowed, late) =
        events.window(options.build_assigner()).allowed_lateness(allowed_lateness).side_output_late_data();
    let results = match function {
        WindowFunction::Process => {
            windowed.process("window", |key, window, events, out| out.push((*key, window, events)))
        }
        WindowFunction::Aggregate => windowed.aggregate("window", CollectEvents),
        WindowFunction::Fold => windowed.fold("window", Vec::push),
    };
    let rows = results
        .map(|(key, TimeWindow { start, end }, events)| format!("{key} {start}..{end} {}", format_values(events)));
    rows.union(late.map(format_late_event))
}

fn build_count_window(
    events: KeyedStream<i64, Event>,
    size: u64,
    slide: u64,
    function: WindowFunction,
) -> Stream<String> {
    let windowed = events.sliding_count_window(size, slide);
    let results = match function {
        WindowFunction::Process => windowed.process("window", |key, events, out| out.push((*key, events))),
        WindowFunction::Aggregate => windowed.aggregate("window", CollectEvents),
        WindowFunction::Fold => windowed.fold("window", Vec::push),
    };
    results.map(|(key, events)| format!("{key} {}", format_values(events)))
}

fn build_timer_process(events: KeyedStream<i64, Event>) -> Stream<String> {
    let mut process = events.process("timers");
    let last_timer = process.value_state("last_timer");
    let pending_values = process.list_state::<i64>("pending_values");
    let remainders = process.map_state::<i64, i64>("remainders");
    process
        .on_timer(move |timer, ctx, out| {
            let mut entries = remainders.entries(ctx);
            entries.sort_unstable();
            let map_values: Vec<i64> = entries.into_iter().map(|(_, value)| value).collect();
            let list_values = pending_values.take(ctx);
            let watermark = ctx.current_watermark();
            out.push(format!("timer {} {watermark} {list_values:?} {map_values:?}", ctx.current_key()));
            remainders.remove(ctx, &timer.time.rem_euclid(4));
            if timer.time % 5 == 0 {
                ctx.register_event_time_timer(timer.time + if timer.time % 2 == 0 { 3 } else { -2 });
            }
        })
        .process_element(move |event, ctx, out| {
            if let Some(time) = last_timer.value(ctx)
                && event.value % 3 == 0
            {
                ctx.delete_event_time_timer(time);
            }
            last_timer.update(ctx, event.time + event.value % 7);
            ctx.register_event_time_timer(event.time + event.value % 7);
            pending_values.add(ctx, event.value);
            remainders.put(ctx, event.value % 4, event.value);
            out.push(format!("record {} {}", event.value, ctx.current_watermark()));
        })
}
