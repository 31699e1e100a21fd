//! A read-only HTTP/1 server for an axum router, with limits on connections, request size and time.
//!
//! It accepts connections itself, because `axum::serve` limits neither their number nor their duration.

mod access;
mod connection;
mod listener;
mod middleware;
mod response;
mod server_thread;
#[cfg(test)]
mod tests;

pub(super) use listener::Listener;
pub(super) use response::{build_response, build_text_response};
pub use server_thread::Server;
