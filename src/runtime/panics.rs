//! Converts panics to errors that contain the panic's message, file and line.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::Once;

use crate::error::{Error, Result};

thread_local! {
    /// Whether this thread is inside [`catch_panic`].
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// Passes the description of a panic from the panic hook to [`catch_panic`].
    static PANIC_MESSAGE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `operation`, and converts a panic in it to an error of kind `Job`.
///
/// The panic is not printed: its message may contain a secret, and the restart that it causes logs it with redaction.
pub fn catch_panic<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    static INSTALL_HOOK: Once = Once::new();
    INSTALL_HOOK.call_once(install_panic_hook);

    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(operation));
    IS_CATCHING.set(was_catching);
    result.unwrap_or_else(|_| Err(Error::job(PANIC_MESSAGE.take().unwrap_or_else(|| "the job panicked".to_owned()))))
}

fn install_panic_hook() {
    let previous_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if IS_CATCHING.get() {
            PANIC_MESSAGE.set(Some(describe_panic(info)));
        } else {
            previous_hook(info);
        }
    }));
}

fn describe_panic(info: &PanicHookInfo<'_>) -> String {
    let location = info.location().map(|location| format!(" at {location}")).unwrap_or_default();
    let message = format!("{} (a panic{location})", info.payload_as_str().unwrap_or("no message"));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured { format!("{message}\n{backtrace}") } else { message }
}
