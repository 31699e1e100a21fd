//! The strategy for session windows.
//!
//! Each record has the window `timestamp..timestamp + gap`, and windows that overlap or are adjacent are merged.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::TimeWindow;
use super::pane_store::PaneStore;
use super::strategy::{AssignOutcome, NO_TIMER, WindowContext, WindowStrategy};
use super::time_ordered_map::TimeOrderedMap;
use crate::error::Result;

/// Assigns records to session windows.
#[derive(Clone)]
pub struct SessionWindows {
    pub gap_millis: i64,
}

/// One session of one key. Its start is its key in a [`TimeOrderedMap`].
///
/// The field names are part of the checkpoint format.
#[derive(Serialize, Deserialize)]
pub struct Session<P> {
    end: i64,
    #[serde(rename = "contents")]
    pane: P,
}

impl<P> Session<P> {
    /// Returns the time at which the session fires.
    fn max_timestamp(&self) -> i64 {
        self.end - 1
    }
}

impl<K, T, P: PaneStore<K, T>> WindowStrategy<K, T, P> for SessionWindows {
    /// The sessions by their start. They are disjoint, so they are also ordered by their end.
    type Windows = TimeOrderedMap<Session<P::Pane>>;

    #[inline]
    fn add_record(
        &mut self,
        sessions: &mut Self::Windows,
        context: &mut WindowContext<'_, K, T, P>,
        timestamp: i64,
        record: T,
    ) -> Result<AssignOutcome<T>> {
        let progress = context.progress;
        let record_window = TimeWindow { start: timestamp, end: timestamp + self.gap_millis };
        let has_expired = record_window.max_timestamp() + progress.allowed_lateness_millis <= progress.watermark;
        if timestamp - self.gap_millis <= progress.drained_until {
            return Ok(AssignOutcome::Drained(record_window, record));
        }
        let last_overlapping = sessions.last_at_or_before(record_window.end).filter(|(_, last)| last.end >= timestamp);
        let (start, session) = match last_overlapping {
            Some((start, session)) if start <= timestamp => (start, session),
            // The record extends a later session backwards, and may connect it to an earlier one. Every session is at
            // least one gap long, so only one can start within the record's window.
            Some((later_start, _)) => {
                let Some(later) = sessions.remove(later_start) else { unreachable!("the session was just looked up") };
                match sessions.last_at_or_before(timestamp).filter(|(_, earlier)| earlier.end >= timestamp) {
                    Some((start, earlier)) => {
                        context.pane_store.merge_panes(&mut earlier.pane, &later.pane);
                        earlier.end = later.end;
                        (start, earlier)
                    }
                    None => (timestamp, sessions.get_or_insert_with(timestamp, || later)),
                }
            }
            None if has_expired => return Ok(AssignOutcome::Late(record)),
            None => {
                let create_session = || Session { end: record_window.end, pane: context.pane_store.create_pane() };
                (timestamp, sessions.get_or_insert_with(timestamp, create_session))
            }
        };
        session.end = session.end.max(record_window.end);
        context.pane_store.add_record(context.key, &mut session.pane, record)?;
        let window = TimeWindow { start, end: session.end };
        if window.max_timestamp() > progress.watermark {
            return Ok(AssignOutcome::Added { timer_time: window.max_timestamp() });
        }
        // The session is behind the watermark but within the allowed lateness, so it fires immediately.
        context.fire_window(window, session.pane.clone(), false)?;
        Ok(AssignOutcome::Added { timer_time: window.max_timestamp() + progress.allowed_lateness_millis })
    }

    fn on_timer(
        &self,
        sessions: &mut Self::Windows,
        context: &mut WindowContext<'_, K, T, P>,
        time: i64,
    ) -> Result<i64> {
        let lateness_millis = context.progress.allowed_lateness_millis;
        let get_cleanup_time = |session: &Session<P::Pane>| session.max_timestamp() + lateness_millis;
        if let Some((start, session)) = sessions.pop_first_if(|_, session| get_cleanup_time(session) <= time) {
            if lateness_millis == 0 {
                context.fire_window(TimeWindow { start, end: session.end }, session.pane, true)?;
            } else {
                context.pane_store.release_pane(context.key, session.pane)?;
            }
        }
        let mut timer_time = sessions.first().map_or(NO_TIMER, |(_, session)| get_cleanup_time(session));
        // With allowed lateness, a session fires before its cleanup time, and so needs a separate timer.
        if lateness_millis > 0 {
            match sessions.last_at_or_before(time) {
                Some((start, session)) if session.max_timestamp() == time => {
                    context.fire_window(TimeWindow { start, end: session.end }, session.pane.clone(), false)?;
                }
                Some((_, session)) if session.max_timestamp() > time => {
                    timer_time = timer_time.min(session.max_timestamp());
                }
                _ => {}
            }
            if let Some((_, next_session)) = sessions.first_at_or_after(time + 1) {
                timer_time = timer_time.min(next_session.max_timestamp());
            }
        }
        Ok(timer_time)
    }

    fn find_affected_timestamps(&self, span: TimeWindow, drained_until: i64) -> Option<Range<i64>> {
        let last_record_timestamp = span.end - self.gap_millis;
        // A record merges with a session if its window overlaps the session or is adjacent to it.
        (last_record_timestamp > drained_until).then_some(span.start - self.gap_millis..span.end + 1)
    }
}
