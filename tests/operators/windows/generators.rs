//! Generates random window parameters and events for the property tests.

use fastrand::Rng;
use stream_job::prelude::*;
use stream_job::window::WindowAssigner;

use super::from_millis;
use super::model::{Event, WindowKind};

pub fn generate_window_kind(rng: &mut Rng, allows_sessions: bool) -> WindowKind {
    let slide = rng.i64(1..12);
    let size = match rng.u8(..if allows_sessions { 5 } else { 3 }) {
        0 => slide,
        1 => rng.i64(1..40),
        2 => 9 * slide + rng.i64(0..20),
        _ => return WindowKind::Session { gap: rng.i64(1..12) },
    };
    WindowKind::Sliding { size, slide, offset: rng.i64(1 - slide..slide) }
}

/// Builds the assigner that corresponds to the model's `kind`.
pub fn build_assigner(kind: WindowKind, domain: TimeDomain) -> WindowAssigner {
    let assigner = match (kind, domain) {
        (WindowKind::Session { gap }, TimeDomain::EventTime) => EventTimeSessionWindows::with_gap(from_millis(gap)),
        (WindowKind::Session { gap }, TimeDomain::ProcessingTime) => {
            ProcessingTimeSessionWindows::with_gap(from_millis(gap))
        }
        (WindowKind::Sliding { size, slide, .. }, _) => {
            let [size, slide] = [size, slide].map(from_millis);
            match domain {
                TimeDomain::EventTime if size == slide => TumblingEventTimeWindows::of(size),
                TimeDomain::ProcessingTime if size == slide => TumblingProcessingTimeWindows::of(size),
                TimeDomain::EventTime => SlidingEventTimeWindows::of(size, slide),
                TimeDomain::ProcessingTime => SlidingProcessingTimeWindows::of(size, slide),
            }
        }
    };
    match kind {
        WindowKind::Sliding { offset, .. } if offset < 0 => assigner.with_negative_offset(from_millis(-offset)),
        WindowKind::Sliding { offset, .. } => assigner.with_offset(from_millis(offset)),
        WindowKind::Session { .. } => assigner.with_offset(from_millis(0)),
    }
}

/// Generates events around a base time that starts before the Unix epoch and advances with each batch.
pub struct EventGenerator {
    pub base_time: i64,
    last_id: u32,
}

impl EventGenerator {
    pub fn new() -> Self {
        Self { base_time: -60, last_id: 0 }
    }

    /// Most batches have a few events. One in 25 has enough events of one key and time range to fill several pages.
    pub fn generate_batch(&mut self, rng: &mut Rng) -> Vec<Event> {
        self.base_time += if rng.u8(..12) == 0 { 90 } else { rng.i64(0..12) };
        let (event_count, key_count, max_jitter) =
            if rng.u8(..25) == 0 { (280, 1, 2) } else { (rng.usize(..7), 4, 30) };
        let generate_event = |_| {
            self.last_id += 1;
            (rng.u8(..key_count), self.base_time + rng.i64(-max_jitter..max_jitter), self.last_id)
        };
        (0..event_count).map(generate_event).collect()
    }
}
