//! The arithmetic of tumbling and sliding windows.
//!
//! A window is identified by its start. All values are milliseconds for time windows, and record counts for count
//! windows.

use super::TimeWindow;

/// The maximum number of windows that one record may belong to. Each window emits a result, so a higher overlap almost
/// certainly means that the size or the slide has the wrong unit.
const MAX_OVERLAPPING_WINDOW_COUNT: i64 = 10_000_000;

/// Maps timestamps to the windows of length `size` that start at `offset` plus a multiple of `slide`.
#[derive(Clone, Copy)]
pub struct SliceAssigner {
    pub size: i64,
    pub slide: i64,
    /// In the range `0..slide`.
    pub offset: i64,
    /// `size % slide`: the distance from each window start to the next window end.
    size_remainder: i64,
}

/// A time range in which no window starts or ends, so that all of its records belong to the same windows.
#[derive(Clone, Copy, Default)]
pub struct Slice {
    pub start: i64,
    pub end: i64,
    /// The start of the first window that contains the slice. It exceeds `last_window_start` if the slice is in a gap
    /// between windows, which is possible when `slide > size`.
    pub first_window_start: i64,
    /// The start of the last window that contains the slice.
    pub last_window_start: i64,
}

impl SliceAssigner {
    /// Returns a validation error if too many windows overlap.
    pub fn new(size: i64, slide: i64, offset: i64) -> Result<Self, String> {
        let window_count = size / slide;
        if window_count > MAX_OVERLAPPING_WINDOW_COUNT {
            return Err(format!(
                "each record would belong to {window_count} windows, and the limit is {MAX_OVERLAPPING_WINDOW_COUNT}; \
                 increase the slide"
            ));
        }
        Ok(Self { size, slide, offset: offset.rem_euclid(slide), size_remainder: size % slide })
    }

    /// Returns the window that begins at `start`.
    pub fn window_at(&self, start: i64) -> TimeWindow {
        TimeWindow { start, end: start + self.size }
    }

    /// Returns the last window start at or before `timestamp`.
    #[inline]
    pub fn last_window_start(&self, timestamp: i64) -> i64 {
        timestamp - (timestamp - self.offset).rem_euclid(self.slide)
    }

    /// Returns the start of the first window that has not fired at `watermark`.
    #[inline]
    pub fn first_open_window_start(&self, watermark: i64) -> i64 {
        self.last_window_start(watermark + 1 - self.size) + self.slide
    }

    /// Returns the slice that contains `timestamp`.
    #[inline]
    pub fn slice_at(&self, timestamp: i64) -> Slice {
        let last_window_start = self.last_window_start(timestamp);
        // A window ends at `boundary`, which divides the slide into two slices.
        let boundary = last_window_start + self.size_remainder;
        let first_window_start = last_window_start - (self.size - self.size_remainder);
        if timestamp < boundary {
            Slice { start: last_window_start, end: boundary, first_window_start, last_window_start }
        } else {
            Slice {
                start: boundary,
                end: last_window_start + self.slide,
                first_window_start: first_window_start + self.slide,
                last_window_start,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assigns_slice_to_exactly_the_windows_that_contain_it() {
        for (size, slide, offset) in [(5, 5, 0), (5, 5, -2), (12, 4, 1), (10, 4, 3), (2, 7, -6), (1, 1, 0)] {
            let assigner = SliceAssigner::new(size, slide, offset).unwrap();
            let window_starts: Vec<i64> = (-20..20).map(|index| index * slide + offset).collect();
            let find_containing_windows = |timestamp: i64| -> Vec<i64> {
                window_starts.iter().copied().filter(|start| (*start..start + size).contains(&timestamp)).collect()
            };
            for timestamp in -15..15 {
                let slice = assigner.slice_at(timestamp);
                assert!((slice.start..slice.end).contains(&timestamp));

                let assigned_windows: Vec<i64> =
                    (slice.first_window_start..=slice.last_window_start).step_by(slide as usize).collect();
                for slice_timestamp in slice.start..slice.end {
                    assert_eq!(assigned_windows, find_containing_windows(slice_timestamp));
                }

                let expected_start = window_starts.iter().copied().find(|start| start + size - 1 > timestamp);
                assert_eq!(Some(assigner.first_open_window_start(timestamp)), expected_start);
            }
        }
    }
}
