//! A naive reference model of Flink's window semantics, in which every window stores a copy of each of its records.

use std::collections::BTreeMap;

/// A key, a timestamp and a unique id.
pub type Event = (u8, i64, u32);

/// One firing of a window: its key, its start, its end, and the ids of its events in ascending order.
pub type Firing = (u8, i64, i64, Vec<u32>);

/// The window parameters, in milliseconds. A tumbling window is a sliding window whose `size` equals its `slide`.
#[derive(Debug, Clone, Copy)]
pub enum WindowKind {
    Sliding { size: i64, slide: i64, offset: i64 },
    Session { gap: i64 },
}

pub struct WindowModel {
    kind: WindowKind,
    allowed_lateness: i64,
    watermark: i64,
    /// Maps the key, the start and the end of each window to the ids of its events.
    windows: BTreeMap<(u8, i64, i64), Vec<u32>>,
    pub firings: Vec<Firing>,
    pub late_events: Vec<Event>,
}

impl WindowModel {
    pub fn new(kind: WindowKind, allowed_lateness: i64) -> Self {
        Self {
            kind,
            allowed_lateness,
            watermark: i64::MIN,
            windows: BTreeMap::new(),
            firings: Vec::new(),
            late_events: Vec::new(),
        }
    }

    pub fn add_event(&mut self, event @ (key, time, id): Event) {
        let mut assigned_windows = match self.kind {
            WindowKind::Sliding { size, slide, offset } => (time - size + 1..=time)
                .filter(|start| (start - offset) % slide == 0)
                .map(|start| (start, start + size))
                .collect(),
            WindowKind::Session { gap } => vec![self.merge_sessions(key, time, time + gap)],
        };
        assigned_windows.retain(|(_, end)| end - 1 + self.allowed_lateness > self.watermark);
        if assigned_windows.is_empty() && time + self.allowed_lateness <= self.watermark {
            self.late_events.push(event);
        }
        for (start, end) in assigned_windows {
            let ids = self.windows.entry((key, start, end)).or_default();
            ids.push(id);
            ids.sort_unstable();
            // A window that the watermark has passed fires again for each event within the allowed lateness.
            if end - 1 <= self.watermark {
                self.firings.push((key, start, end, ids.clone()));
            }
        }
    }

    /// Merges all sessions of `key` that overlap or adjoin `start..end`, and returns the bounds of the merged session.
    fn merge_sessions(&mut self, key: u8, start: i64, end: i64) -> (i64, i64) {
        let overlapping_sessions: Vec<_> = self
            .windows
            .extract_if(.., |&(session_key, session_start, session_end), _| {
                session_key == key && session_start <= end && session_end >= start
            })
            .collect();
        let merged_start = overlapping_sessions.iter().map(|((_, start, _), _)| *start).fold(start, i64::min);
        let merged_end = overlapping_sessions.iter().map(|((_, _, end), _)| *end).fold(end, i64::max);
        for (_, ids) in overlapping_sessions {
            self.windows.entry((key, merged_start, merged_end)).or_default().extend(ids);
        }
        (merged_start, merged_end)
    }

    pub fn advance_watermark(&mut self, watermark: i64) {
        let previous_watermark = self.watermark;
        self.watermark = previous_watermark.max(watermark);
        for (&(key, start, end), ids) in &self.windows {
            let max_timestamp = end - 1;
            if previous_watermark < max_timestamp && max_timestamp <= self.watermark {
                self.firings.push((key, start, end, ids.clone()));
            }
        }
        self.windows.retain(|(_, _, end), _| end - 1 + self.allowed_lateness > self.watermark);
    }

    /// Lists the keys that have at least one window, in ascending order.
    pub fn list_keys(&self) -> Vec<u8> {
        let mut keys: Vec<u8> = self.windows.keys().map(|(key, _, _)| *key).collect();
        keys.dedup();
        keys
    }
}
