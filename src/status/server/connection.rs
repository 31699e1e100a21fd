//! Accepts connections and serves one request on each, within limits on their number, size and duration.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::access::ConnectionAddresses;
use super::response::encode_error_response;

use crate::backoff::Backoff;

const MAX_CONNECTION_COUNT: usize = 64;
/// The limit for the request line and the headers together. A request body is never read.
const MAX_REQUEST_BYTES: usize = 32 << 10;
const MAX_HEADER_COUNT: usize = 100;
/// How much unread input is discarded after the response, before the connection is closed.
const MAX_DISCARDED_BYTES: u64 = 1 << 20;
const MIN_ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(25);
const MAX_ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    /// The total time in which the client must send its request.
    pub(super) request: Duration,
    /// The total time in which the client must read the response and close the connection.
    pub(super) response: Duration,
}

impl Timeouts {
    pub(super) const DEFAULT: Self = Self { request: Duration::from_secs(10), response: Duration::from_secs(10) };
}

/// Serves each connection to `listener` in a separate task, until the future is dropped.
pub(super) async fn accept_connections(listener: TcpListener, router: Router, timeouts: Timeouts) {
    let connection_permits = Arc::new(Semaphore::new(MAX_CONNECTION_COUNT));
    let mut backoff = Backoff::new(MIN_ACCEPT_RETRY_DELAY, MAX_ACCEPT_RETRY_DELAY);
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The likely cause is that the process has temporarily run out of file descriptors.
            tokio::time::sleep(backoff.next_delay()).await;
            continue;
        };
        // An I/O error on a connection means that the client has disconnected or timed out, so it is not reported.
        let Ok(permit) = Arc::clone(&connection_permits).try_acquire_owned() else {
            let _ = reject_connection(stream);
            continue;
        };
        let router = router.clone();
        tokio::spawn(async move {
            let _permit = permit;
            let _ = handle_connection(stream, router, timeouts).await;
        });
    }
}

/// Sends status 503 with one non-blocking write, without waiting for the request.
fn reject_connection(stream: TcpStream) -> io::Result<()> {
    let message = format_args!("the server accepts at most {MAX_CONNECTION_COUNT} connections at once");
    stream.into_std()?.write_all(&encode_error_response(StatusCode::SERVICE_UNAVAILABLE, message))
}

async fn handle_connection(mut stream: TcpStream, router: Router, timeouts: Timeouts) -> io::Result<()> {
    let addresses = ConnectionAddresses { peer: stream.peer_addr()?.ip(), local: stream.local_addr()?.ip() };
    let response = timeout(timeouts.request, handle_request(&mut stream, router, addresses))
        .await
        .unwrap_or_else(|_| encode_incomplete_request_response());
    timeout(timeouts.response, send_response(&mut stream, &response)).await?
}

/// Reads one request from `reader`, and returns the encoded response.
///
/// hyper writes to a buffer instead of the socket. That gives reading and writing separate timeouts, and lets this
/// function replace hyper's responses to invalid requests, which have neither a body nor the security headers.
pub(super) async fn handle_request(
    reader: impl AsyncRead + Unpin,
    router: Router,
    addresses: ConnectionAddresses,
) -> Vec<u8> {
    let mut response = Vec::new();
    let result = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_header_size(MAX_REQUEST_BYTES)
        .max_headers(MAX_HEADER_COUNT)
        .title_case_headers(true)
        .serve_connection(
            TokioIo::new(tokio::io::join(reader, &mut response)),
            TowerToHyperService::new(router.layer(Extension(addresses))),
        )
        .await;
    match result {
        Err(error) if error.is_parse_too_large() => encode_error_response(
            StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
            format_args!("a request may have at most {MAX_REQUEST_BYTES} bytes and {MAX_HEADER_COUNT} headers"),
        ),
        Err(error) if error.is_parse() => encode_error_response(StatusCode::BAD_REQUEST, error),
        _ if response.is_empty() => encode_incomplete_request_response(),
        _ => response,
    }
}

fn encode_incomplete_request_response() -> Vec<u8> {
    encode_error_response(StatusCode::BAD_REQUEST, "the request is incomplete")
}

async fn send_response(stream: &mut TcpStream, response: &[u8]) -> io::Result<()> {
    stream.write_all(response).await?;
    stream.shutdown().await?;
    // Closing a socket that has unread input resets the connection, and the client could lose the response.
    tokio::io::copy(&mut stream.take(MAX_DISCARDED_BYTES), &mut tokio::io::sink()).await?;
    Ok(())
}
