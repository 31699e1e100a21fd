//! The map in which one key stores its panes or sessions.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An ordered map from timestamps to `V` that stores its last entry inline.
///
/// Most records update the last entry, and most keys have no other, so the common case needs no allocation. It is
/// serialized as a sequence of `(time, value)` pairs in ascending order.
pub struct TimeOrderedMap<V> {
    /// `None` only if the whole map is empty.
    latest: Option<(i64, V)>,
    earlier: BTreeMap<i64, V>,
}

impl<V> Default for TimeOrderedMap<V> {
    fn default() -> Self {
        Self { latest: None, earlier: BTreeMap::new() }
    }
}

impl<V> TimeOrderedMap<V> {
    pub fn is_empty(&self) -> bool {
        self.latest.is_none()
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, time: i64, create_value: impl FnOnce() -> V) -> &mut V {
        match self.latest.as_ref().map(|(latest_time, _)| *latest_time) {
            Some(latest_time) if time < latest_time => return self.earlier.entry(time).or_insert_with(create_value),
            Some(latest_time) if time > latest_time => self.move_latest_to_earlier(),
            _ => {}
        }
        &mut self.latest.get_or_insert_with(|| (time, create_value())).1
    }

    #[inline(never)]
    fn move_latest_to_earlier(&mut self) {
        self.earlier.extend(self.latest.take());
    }

    pub fn remove(&mut self, time: i64) -> Option<V> {
        match self.latest.take_if(|(latest_time, _)| *latest_time == time) {
            Some((_, value)) => {
                self.latest = self.earlier.pop_last();
                Some(value)
            }
            None => self.earlier.remove(&time),
        }
    }

    pub fn first(&self) -> Option<(i64, &V)> {
        self.earlier.first_key_value().map(|(time, value)| (*time, value)).or(self.last())
    }

    fn last(&self) -> Option<(i64, &V)> {
        self.latest.as_ref().map(|(time, value)| (*time, value))
    }

    /// Removes and returns the first entry if it satisfies `predicate`.
    pub fn pop_first_if(&mut self, predicate: impl FnOnce(i64, &V) -> bool) -> Option<(i64, V)> {
        match self.earlier.first_entry() {
            Some(entry) => predicate(*entry.key(), entry.get()).then(|| entry.remove_entry()),
            None => self.latest.take_if(|(time, value)| predicate(*time, value)),
        }
    }

    /// Returns the last entry at or before `time`.
    #[inline]
    pub fn last_at_or_before(&mut self, time: i64) -> Option<(i64, &mut V)> {
        match &mut self.latest {
            Some((latest_time, value)) if *latest_time <= time => Some((*latest_time, value)),
            _ => self.earlier.range_mut(..=time).next_back().map(|(time, value)| (*time, value)),
        }
    }

    /// Returns the first entry at or after `time`.
    pub fn first_at_or_after(&self, time: i64) -> Option<(i64, &V)> {
        self.first().filter(|(first_time, _)| *first_time >= time).or_else(|| self.range(time..i64::MAX).next())
    }

    pub fn range(&self, time_range: Range<i64>) -> impl DoubleEndedIterator<Item = (i64, &V)> {
        let latest = self.last().filter(|(time, _)| time_range.contains(time));
        self.earlier.range(time_range).map(|(time, value)| (*time, value)).chain(latest)
    }
}

impl<V: Serialize> Serialize for TimeOrderedMap<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.earlier.iter().map(|(time, value)| (*time, value)).chain(self.last()))
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for TimeOrderedMap<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut entries = Vec::<(i64, V)>::deserialize(deserializer)?;
        let latest = entries.pop();
        Ok(Self { latest, earlier: entries.into_iter().collect() })
    }
}
