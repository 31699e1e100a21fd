//! A source that emits consecutive integers at a fixed rate.

use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use stream_job::io::{ConnectorContext, Source, SourceOutput, SourceReader, SplitState, Supply, Waker};
use stream_job::{Error, Result};

const MAX_BATCH_RECORD_COUNT: u64 = 8192;
/// The poll interval of a reader that is ahead of its schedule.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Returns the time in nanoseconds on the monotonic clock that the source and the sink share.
pub fn now_nanos() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

pub struct Number {
    pub value: u64,
    /// The scheduled emission time, which does not depend on when the reader was polled.
    pub scheduled_nanos: u64,
}

/// Emits the numbers in `0..count`: the first `unthrottled_count` immediately, and the others at `records_per_second`.
/// The numbers are assigned to workers round-robin.
#[derive(Clone, Copy)]
pub struct NumberSource {
    pub count: u64,
    pub unthrottled_count: u64,
    pub records_per_second: u64,
}

impl NumberSource {
    pub fn unthrottled(count: u64) -> Self {
        Self { count, unthrottled_count: count, records_per_second: 1 }
    }
}

pub struct Reader {
    source: NumberSource,
    next: u64,
    step: u64,
    waker: Arc<Waker>,
    /// The time at which this reader reached its first rate-limited number.
    start_nanos: Option<u64>,
}

impl Source for NumberSource {
    type Record = Number;
    type Position = u64;
    type Reader = Reader;

    fn open(&self, context: &ConnectorContext, positions: Vec<u64>) -> Result<Reader> {
        if !positions.is_empty() {
            return Err(Error::input("this source cannot resume from a checkpoint; run with --fresh"));
        }
        let next = context.worker as u64;
        let step = context.workers as u64;
        Ok(Reader { source: *self, next, step, waker: Arc::new(context.waker.clone()), start_nanos: None })
    }
}

impl Reader {
    /// Starts the schedule, and a thread that wakes the job until this reader is dropped. Returns the start time.
    fn start_schedule(&mut self) -> u64 {
        let waker = Arc::downgrade(&self.waker);
        thread::spawn(move || {
            while let Some(waker) = waker.upgrade() {
                waker.wake();
                thread::sleep(POLL_INTERVAL);
            }
        });
        *self.start_nanos.insert(now_nanos())
    }

    /// Emits one batch of the numbers below `end`. Returns whether more of them remain.
    fn emit_batch(
        &mut self,
        end: u64,
        get_scheduled_nanos: impl Fn(u64) -> u64,
        out: &mut SourceOutput<Number>,
    ) -> bool {
        let first = self.next;
        let step = self.step;
        let count = end.saturating_sub(first).div_ceil(step).min(MAX_BATCH_RECORD_COUNT);
        let values = (0..count).map(|index| first + index * step);
        out.extend(first % step, values.map(|value| Number { value, scheduled_nanos: get_scheduled_nanos(value) }));
        self.next += count * step;
        self.next < end
    }
}

impl SourceReader for Reader {
    type Record = Number;
    type Position = u64;

    fn read(&mut self, out: &mut SourceOutput<Number>) -> Result<Supply> {
        let NumberSource { count, unthrottled_count, records_per_second } = self.source;
        let split_id = self.next % self.step;
        if self.next >= count {
            out.set_split(split_id, format!("split {split_id}"), SplitState::Finished);
            return Ok(Supply::Ended);
        }
        if self.next == split_id {
            out.set_split(split_id, format!("split {split_id}"), SplitState::Backlog);
        }
        if self.next < unthrottled_count {
            if !out.is_paused(split_id) {
                self.emit_batch(unthrottled_count.min(count), |_| 0, out);
            }
            return Ok(Supply::More);
        }
        let start_nanos = self.start_nanos.unwrap_or_else(|| self.start_schedule());
        let interval_nanos = 1e9 / records_per_second as f64;
        let end = count.min(unthrottled_count + 1 + ((now_nanos() - start_nanos) as f64 / interval_nanos) as u64);
        let get_scheduled_nanos = |value| start_nanos + ((value - unthrottled_count) as f64 * interval_nanos) as u64;
        let is_behind_schedule = self.emit_batch(end, get_scheduled_nanos, out);
        Ok(if is_behind_schedule { Supply::More } else { Supply::Waiting })
    }

    fn positions(&mut self) -> Result<Vec<u64>> {
        Ok(vec![self.next])
    }
}
