//! A sampling profiler: it polls the workers' current stages about 20 times per second, so that the workers do not
//! have to read a clock.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::dataflow::Plan;
use crate::runtime::JobContext;
use crate::time::now_millis;

/// A prime number of milliseconds, so that polls are not in phase with idle ticks or with checkpoints.
const POLL_INTERVAL: Duration = Duration::from_millis(47);
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_SAMPLE_COUNT: usize = 600;
/// The number of sample intervals over which current rates are averaged.
const RATE_WINDOW_SAMPLE_COUNT: usize = 5;

/// Cumulative totals since the process started.
#[derive(Clone, Default)]
pub(super) struct Sample {
    /// When the sample was taken, in milliseconds since the Unix epoch.
    pub(super) timestamp: i64,
    elapsed_seconds: f64,
    /// For each port, the number of records that it has emitted.
    record_counts: Vec<u64>,
    /// For each stage, the time that the workers have spent in it, summed over the workers.
    pub(super) busy_seconds: Vec<f64>,
    /// The time for which the sources were paused because the workers were saturated.
    pub(super) worker_backpressure_seconds: f64,
    /// The time for which the sources were paused because a sink or the store was behind.
    pub(super) output_backpressure_seconds: f64,
}

impl Sample {
    /// Returns the increase of `get_total` per second, from the sample `previous` to this one.
    pub(super) fn compute_rate(&self, previous: &Self, get_total: impl Fn(&Self) -> f64) -> f64 {
        let seconds = self.elapsed_seconds - previous.elapsed_seconds;
        if seconds > 0.0 { (get_total(self) - get_total(previous)) / seconds } else { 0.0 }
    }

    /// Returns the number of records that `ports` emitted per second, from the sample `previous` to this one.
    pub(super) fn compute_record_rate(&self, previous: &Self, ports: &[usize]) -> f64 {
        self.compute_rate(previous, |sample| ports.iter().map(|port| sample.record_counts[*port]).sum::<u64>() as f64)
    }
}

/// The most recent samples, oldest first. It is never empty.
pub(super) struct SampleHistory(Mutex<VecDeque<Sample>>);

impl SampleHistory {
    pub(super) fn new(plan: &Plan) -> Self {
        let initial_sample = Sample {
            timestamp: now_millis(),
            record_counts: vec![0; plan.port_nodes.len()],
            busy_seconds: vec![0.0; plan.stage_count()],
            ..Sample::default()
        };
        Self(Mutex::new(VecDeque::from([initial_sample])))
    }

    pub(super) fn get_latest(&self) -> Sample {
        let samples = self.0.lock();
        samples[samples.len() - 1].clone()
    }

    /// Returns the first and the last sample of the window over which current rates are averaged.
    pub(super) fn get_rate_window(&self) -> (Sample, Sample) {
        let samples = self.0.lock();
        let latest_index = samples.len() - 1;
        (samples[latest_index.saturating_sub(RATE_WINDOW_SAMPLE_COUNT)].clone(), samples[latest_index].clone())
    }

    /// Applies `map_pair` to each sample and its successor.
    pub(super) fn map_consecutive_pairs<T>(&self, map_pair: impl Fn(&Sample, &Sample) -> T) -> Vec<T> {
        let samples = self.0.lock();
        samples.iter().zip(samples.iter().skip(1)).map(|(previous, current)| map_pair(previous, current)).collect()
    }

    /// Appends a sample of the job in `context` every [`SAMPLE_INTERVAL`], until the future is dropped.
    pub(super) async fn record_samples(&self, context: &JobContext) {
        let start = Instant::now();
        let mut next_sample_time = SAMPLE_INTERVAL;
        let mut sample = self.get_latest();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let elapsed = start.elapsed();
            let seconds_since_poll = elapsed.as_secs_f64() - sample.elapsed_seconds;
            sample.elapsed_seconds = elapsed.as_secs_f64();
            for stage_index in context.metrics.busy_stages() {
                sample.busy_seconds[stage_index] += seconds_since_poll;
            }
            if context.metrics.is_backpressured_by_output.load(Ordering::Relaxed) {
                sample.output_backpressure_seconds += seconds_since_poll;
            } else if context.metrics.is_backpressured_by_workers.load(Ordering::Relaxed) {
                sample.worker_backpressure_seconds += seconds_since_poll;
            }
            if elapsed >= next_sample_time {
                next_sample_time = elapsed + SAMPLE_INTERVAL;
                sample.timestamp = now_millis();
                for (port, record_count) in sample.record_counts.iter_mut().enumerate() {
                    *record_count = context.plan.record_count(port);
                }
                self.push_sample(sample.clone());
            }
        }
    }

    fn push_sample(&self, sample: Sample) {
        let mut samples = self.0.lock();
        if samples.len() == MAX_SAMPLE_COUNT {
            samples.pop_front();
        }
        samples.push_back(sample);
    }
}
