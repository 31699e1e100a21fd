//! The [`TimeWindow`] type.

use serde::{Deserialize, Serialize};

/// The half-open time range `start..end` of a window, in milliseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TimeWindow {
    /// The start of the window, inclusive.
    #[doc(alias = "getStart")]
    pub start: i64,
    /// The end of the window, exclusive.
    #[doc(alias = "getEnd")]
    pub end: i64,
}

impl TimeWindow {
    /// Returns `end - 1`, the highest timestamp in the window. The window's results have this timestamp.
    pub fn max_timestamp(self) -> i64 {
        self.end - 1
    }
}
