//! Installs the log subscriber and the panic hook, as `RUST_LOG`, `RUST_LOG_FORMAT` and `NO_COLOR` configure them.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, IsTerminal, Write};
use std::panic::PanicHookInfo;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::json::{self, JsonLayer};
use super::redaction::RedactingWriter;
use super::text::{self, TextOptions};
use crate::Error;

/// Sends logs and panic messages to standard error. A subscriber that the program has already installed stays.
pub(in crate::cli) fn init_logging() {
    let directives = std::env::var("RUST_LOG").ok().filter(|directives| !directives.trim().is_empty());
    let (custom_filter, filter_error) = match directives.map(|directives| directives.parse::<Targets>()).transpose() {
        Ok(filter) => (filter, None),
        Err(error) => (None, Some(error)),
    };
    let options = TextOptions { show_target: custom_filter.is_some(), use_color: is_color_enabled() };
    let filter = custom_filter.unwrap_or_else(|| Targets::new().with_default(Level::INFO));
    let registry = tracing_subscriber::registry();
    // `try_init` fails only if a subscriber is already installed.
    let _ = if is_json_enabled() {
        registry.with(JsonLayer::new(io::stderr)).with(filter).try_init()
    } else {
        registry.with(text::create_layer(io::stderr, filter, options)).try_init()
    };
    if let Some(error) = filter_error {
        tracing::warn!(%error, "RUST_LOG is not applied: {error}; write it like `debug` or `info,stream_job=trace`");
    }
    std::panic::set_hook(Box::new(print_panic));
}

/// Prints the `error` that ends the process.
pub(in crate::cli) fn print_fatal_error(error: &Error) {
    let label = if is_color_enabled() { "\x1b[1;31merror\x1b[0m" } else { "error" };
    print_to_stderr(&format!("{label}: {error}\n"));
}

fn print_panic(panic: &PanicHookInfo<'_>) {
    let backtrace = Backtrace::capture();
    let frames = if backtrace.status() == BacktraceStatus::Captured { backtrace.to_string() } else { String::new() };
    print_to_stderr(&format!("thread '{}' {panic}\n{frames}", std::thread::current().name().unwrap_or("<unnamed>")));
}

/// Writes `message` in the log's format, regardless of the log filter.
fn print_to_stderr(message: &str) {
    if is_json_enabled() {
        json::write_error(io::stderr(), message.trim_end());
    } else {
        // A failure to write to standard error cannot be reported anywhere.
        let _ = RedactingWriter(io::stderr()).write_all(message.as_bytes());
    }
}

fn is_json_enabled() -> bool {
    std::env::var_os("RUST_LOG_FORMAT").is_some_and(|format| format.eq_ignore_ascii_case("json"))
}

fn is_color_enabled() -> bool {
    io::stderr().is_terminal()
        && !is_json_enabled()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
