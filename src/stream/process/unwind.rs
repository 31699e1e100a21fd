//! Propagates an [`Error`] through a user function by unwinding, like an exception.
//!
//! This lets the state, timer and side output methods return plain values instead of a `Result`, and ensures that a
//! user function never continues after a failed state access.

use std::panic::{self, AssertUnwindSafe};

use crate::error::{Error, Result};

/// Unwinds to the enclosing [`catch_error`] call, without running the panic hook.
#[cold]
pub(super) fn throw_error(error: Error) -> ! {
    if cfg!(panic = "abort") {
        // The process aborts instead of unwinding, so nothing else will report the error.
        tracing::error!(%error, "{error}");
    }
    panic::resume_unwind(Box::new(error))
}

/// Returns the value in `result`, or passes its error to [`throw_error`].
#[inline]
pub(super) fn unwrap_or_throw<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| throw_error(error))
}

/// Calls `function`, and returns an error that it passes to [`throw_error`], prefixed with `operator_name`. Any other
/// panic continues to unwind.
pub(super) fn catch_error(operator_name: &str, function: impl FnOnce() -> Result<()>) -> Result<()> {
    panic::catch_unwind(AssertUnwindSafe(function)).unwrap_or_else(|payload| match payload.downcast::<Error>() {
        Ok(error) => Err(error.context(format_args!("process `{operator_name}`"))),
        Err(payload) => panic::resume_unwind(payload),
    })
}
