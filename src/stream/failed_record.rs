//! The dead letters of fallible user functions.

use serde::{Deserialize, Serialize};

/// A dead letter: a record for which a function returned an error.
///
/// See [`Stream::try_map_with_dead_letters`](crate::Stream::try_map_with_dead_letters) for an example.
#[doc(alias = "DeadLetter")]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failed<T> {
    /// The record that was passed to the function.
    pub record: T,
    /// The error message.
    pub cause: String,
}
