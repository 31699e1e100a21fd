//! The basic types that all parts of the simulation share.

use std::collections::BTreeMap;
use std::sync::Arc;

/// A simulated duration, or a simulated time since the start of the schedule, in milliseconds.
pub type Millis = u64;
/// The index of a simulated process.
pub type ProcessId = usize;
/// The contents of a simulated directory, by file name.
pub type Files = BTreeMap<String, Arc<[u8]>>;

pub const HOUR_MILLIS: Millis = 3_600_000;
