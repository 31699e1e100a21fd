//! Connects the [`TickScheduler`] to the dataflow, the coordinator and the system clock.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::dataflow::DataflowHandle;
use crate::runtime::context::AttemptContext;
use crate::runtime::messages::CoordinatorEvent;
use crate::runtime::scheduler::TickScheduler;
use crate::time::now_millis;

/// How often watermarks and source lags are copied to the job's metrics.
const METRICS_UPDATE_INTERVAL_MILLIS: i64 = 500;
/// How long worker 0 parks while a tick is due but cannot start. A report or a request wakes it earlier.
const BLOCKED_TICK_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Runs the tick scheduler on worker 0, between the steps of its timely worker.
pub struct TickSchedulerLoop<'a> {
    attempt: &'a AttemptContext,
    scheduler: TickScheduler,
    clock: ProcessingTimeClock,
    has_sent_end_of_input: bool,
    metrics_updated_at: i64,
}

impl<'a> TickSchedulerLoop<'a> {
    /// Creates the loop, which must then run on the calling thread.
    pub fn new(attempt: &'a AttemptContext) -> Self {
        attempt.control.register_scheduler_thread();
        let scheduler = TickScheduler::new(
            &attempt.plan,
            attempt.worker_count(),
            &attempt.restored_watermarks,
            attempt.keep_windows_open,
        );
        Self {
            attempt,
            scheduler,
            clock: ProcessingTimeClock::new(),
            has_sent_end_of_input: false,
            metrics_updated_at: 0,
        }
    }

    /// Passes the workers' reports to the scheduler and starts all ticks that are due. Returns how long to park.
    pub fn run_step(&mut self, dataflow: &mut DataflowHandle) -> Duration {
        dataflow.drain_reports(|tick_number, report| self.scheduler.handle_report(tick_number, report));
        if self.scheduler.has_finished() && !self.has_sent_end_of_input {
            self.has_sent_end_of_input = true;
            self.attempt.events.send(CoordinatorEvent::EndOfInput);
        }
        let now = self.clock.now_millis();
        while let Some(tick_start) = self.scheduler.start_next_tick(&*self.attempt.control, now) {
            if let Some(number) = tick_start.checkpoint_number {
                let watermarks = self.scheduler.snapshot_watermarks();
                self.attempt.events.send(CoordinatorEvent::CheckpointStarted { number, watermarks });
            }
            dataflow.broadcast_tick_start(&tick_start);
        }
        self.update_metrics(now);
        match self.scheduler.next_tick_time().saturating_sub(now) {
            delay_millis @ 1.. => Duration::from_millis(delay_millis.unsigned_abs()),
            _ => BLOCKED_TICK_POLL_INTERVAL,
        }
    }

    fn update_metrics(&mut self, now: i64) {
        let metrics = &self.attempt.metrics;
        metrics.is_backpressured_by_workers.store(self.scheduler.is_backpressured(), Ordering::Relaxed);
        if now - self.metrics_updated_at >= METRICS_UPDATE_INTERVAL_MILLIS {
            self.metrics_updated_at = now;
            let watermarks = self.scheduler.describe_watermarks(now);
            let source_lags = self.scheduler.source_lags().to_vec();
            let mut status = metrics.lock_status();
            status.watermarks = watermarks;
            status.source_lags = source_lags;
        }
    }
}

/// The wall clock, made monotonic: if the system time is set back, this clock keeps advancing from its previous value.
struct ProcessingTimeClock {
    /// A reading of the wall clock.
    base_millis: i64,
    /// When `base_millis` was read.
    base_instant: Instant,
}

impl ProcessingTimeClock {
    fn new() -> Self {
        Self { base_millis: now_millis(), base_instant: Instant::now() }
    }

    /// Returns the processing time in milliseconds since the Unix epoch.
    fn now_millis(&mut self) -> i64 {
        let wall_millis = now_millis();
        let monotonic_millis = self.base_millis + self.base_instant.elapsed().as_millis() as i64;
        if wall_millis > monotonic_millis {
            self.base_millis = wall_millis;
            self.base_instant = Instant::now();
        }
        wall_millis.max(monotonic_millis)
    }
}
