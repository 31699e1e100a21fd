use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::io::AsyncReadExt;

use super::access::{AccessPolicy, ConnectionAddresses};
use super::connection::{Timeouts, handle_request};
use super::middleware::add_middleware;
use super::response::{COMMON_HEADERS, build_text_response};
use super::{Listener, Server};

const SHORT_TIMEOUT: Duration = Duration::from_millis(300);
/// Longer than any test, so that a test that waits for the other timeout cannot pass because of this one.
const LONG_TIMEOUT: Duration = Duration::from_secs(3600);
const TEST_TIMEOUT: Duration = Duration::from_secs(60);
/// More than the kernel buffers for a client that does not read.
const LARGE_BODY_BYTES: usize = 32 << 20;

fn build_test_router() -> Router {
    let get_ok = get(async || build_text_response(StatusCode::OK, "ok"));
    Router::new()
        .route("/", get_ok.clone())
        .route("/jobs/overview", get_ok)
        .route("/large", get(async || "x".repeat(LARGE_BODY_BYTES)))
}

/// Passes `request` from the IP address `peer` through hyper and the middleware in two reads, without a socket.
fn send_request_from(peer: &str, request: &[u8]) -> String {
    let policy = AccessPolicy { listen_address: "127.0.0.1:8081".to_owned(), is_public: false };
    let addresses = ConnectionAddresses { peer: peer.parse().unwrap(), local: "127.0.0.1".parse().unwrap() };
    let (first_half, second_half) = request.split_at(request.len() / 2);
    let reader = AsyncReadExt::chain(first_half, second_half);
    let response = handle_request(reader, add_middleware(build_test_router(), policy), addresses);
    String::from_utf8(tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(response)).unwrap()
}

fn send_request(request: &str) -> String {
    send_request_from("127.0.0.1", request.as_bytes())
}

/// Asserts that `response` has `status_code` and each common header once. Returns the body.
#[track_caller]
fn assert_response(response: &str, status_code: u16) -> &str {
    assert_eq!(response[9..12], status_code.to_string(), "{response}");
    for (name, value) in COMMON_HEADERS {
        assert_eq!(response.matches(&format!("\r\n{name}: {value}\r\n")).count(), 1, "{name} in:\n{response}");
    }
    response.split_once("\r\n\r\n").unwrap().1
}

fn start_test_server(request_timeout: Duration, response_timeout: Duration) -> (Server, SocketAddr) {
    let listener = Listener::bind(Some("127.0.0.1:0"), "").unwrap();
    let address = listener.socket.as_ref().unwrap().local_addr().unwrap();
    let timeouts = Timeouts { request: request_timeout, response: response_timeout };
    (Server::start_with_timeouts(listener, build_test_router(), false, timeouts).unwrap(), address)
}

fn connect_and_write(address: SocketAddr, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn read_response(mut stream: &TcpStream) -> String {
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

/// Writes one byte at a time to `stream` until that fails because the server has closed the connection.
fn write_until_closed(mut stream: &TcpStream) {
    let start = Instant::now();
    while stream.write_all(b"x").is_ok() {
        assert!(start.elapsed() < TEST_TIMEOUT, "the connection is still open");
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn routes_normalized_paths() {
    for path in ["/", "/?a=1", "/jobs/overview/", "//jobs//overview", "/v1/jobs/overview"] {
        assert_eq!(assert_response(&send_request(&format!("GET {path} HTTP/1.1\r\n\r\n")), 200), "ok\n", "{path}");
    }
    assert_response(&send_request("GET /v1 HTTP/1.1\r\n\r\n"), 404);
}

#[test]
fn allows_only_get_and_head() {
    let response = send_request("HEAD / HTTP/1.1\r\n\r\n");
    assert!(assert_response(&response, 200).is_empty() && response.contains("Content-Length: 3\r\n"), "{response}");
    for start in ["POST /", "PUT /missing", "DELETE /jobs/overview", "OPTIONS *"] {
        assert_response(&send_request(&format!("{start} HTTP/1.1\r\nContent-Length: 5\r\n\r\n")), 405);
    }
}

#[test]
fn checks_peer_address_and_host_header() {
    for (peer, host) in [("192.0.2.2", "localhost"), ("127.0.0.1", "example.com"), ("127.0.0.1", "löcalhost")] {
        let request_path =
            |path| send_request_from(peer, format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes());
        for path in ["/", "/missing", "http://localhost/"] {
            assert!(assert_response(&request_path(path), 403).contains("`status.public = true`"));
        }
        assert_response(&request_path("/jobs/overview"), 200);
    }
}

#[test]
fn limits_header_count() {
    let send_headers = |count| send_request(&format!("GET / HTTP/1.1\r\n{}\r\n", "a: b\r\n".repeat(count)));
    assert_response(&send_headers(100), 200);
    assert!(assert_response(&send_headers(101), 431).contains("100 headers"));
}

#[test]
fn limits_request_size() {
    let send_bytes = |byte_count: usize| {
        let padding = "b".repeat(byte_count - "GET / HTTP/1.1\r\na: \r\n\r\n".len());
        send_request(&format!("GET / HTTP/1.1\r\na: {padding}\r\n\r\n"))
    };
    assert_response(&send_bytes(32_768), 200);
    for byte_count in [32_769, 1 << 20] {
        assert!(assert_response(&send_bytes(byte_count), 431).contains("32768 bytes"));
    }
}

#[test]
fn rejects_malformed_and_incomplete_requests() {
    for request in ["nonsense\r\n\r\n", "GET / HTTP/1.1\r\nno colon\r\n\r\n", "GET / HTTP/1.1\r\n", ""] {
        assert_ne!(assert_response(&send_request(request), 400), "");
    }
}

#[test]
fn closes_connection_after_one_request() {
    let (_server, address) = start_test_server(LONG_TIMEOUT, LONG_TIMEOUT);
    let stream = connect_and_write(address, &"GET / HTTP/1.1\r\nConnection: keep-alive\r\n\r\n".repeat(2));
    assert_eq!(assert_response(&read_response(&stream), 200), "ok\n");

    // The server does not wait for a body that the request announces.
    let stream = connect_and_write(address, "GET / HTTP/1.1\r\nContent-Length: 5\r\n\r\n");
    assert_response(&read_response(&stream), 200);

    let stream = connect_and_write(address, "GET / HTTP/1.0\r\n\r\n");
    stream.shutdown(Shutdown::Write).unwrap();
    assert_response(&read_response(&stream), 200);
}

#[test]
fn limits_connection_count() {
    let (_server, address) = start_test_server(LONG_TIMEOUT, LONG_TIMEOUT);
    let mut idle_streams: Vec<TcpStream> = (0..64).map(|_| connect_and_write(address, "")).collect();
    assert!(assert_response(&read_response(&connect_and_write(address, "")), 503).contains("at most 64 connections"));

    idle_streams[63].write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    assert_response(&read_response(&idle_streams[63]), 200);
}

#[test]
fn times_out_request_that_arrives_slowly() {
    let (_server, address) = start_test_server(SHORT_TIMEOUT, LONG_TIMEOUT);
    let start = Instant::now();
    let stream = connect_and_write(address, "GET / HTTP/1.1\r\na: ");
    thread::scope(|scope| {
        scope.spawn(|| write_until_closed(&stream));
        assert_eq!(assert_response(&read_response(&stream), 400), "the request is incomplete\n");
        stream.shutdown(Shutdown::Write).unwrap();
    });
    assert!(start.elapsed() >= SHORT_TIMEOUT);
}

#[test]
fn times_out_client_that_does_not_read_or_close() {
    let (_server, address) = start_test_server(LONG_TIMEOUT, SHORT_TIMEOUT);
    for path in ["/large", "/"] {
        write_until_closed(&connect_and_write(address, &format!("GET {path} HTTP/1.1\r\n\r\n")));
    }
}

#[test]
fn releases_address_when_dropped() {
    let (server, address) = start_test_server(LONG_TIMEOUT, LONG_TIMEOUT);
    assert!(TcpListener::bind(address).is_err());
    drop(server);
    // A child process that another test forks holds a copy of the socket until it calls `exec`.
    let start = Instant::now();
    while TcpListener::bind(address).is_err() {
        assert!(start.elapsed() < TEST_TIMEOUT, "{address} is still in use");
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn fuzz_requests() {
    let samples = ["GET /jobs/overview?a=1 HTTP/1.1\r\nHost: [::1]:8081\r\nAccept: */*\r\n\r\n", "HEAD / HTTP/1.0\n\n"];
    crate::fuzz::check_parser(&samples, |bytes| &send_request_from("127.0.0.1", bytes)[9..12] == "200");
}
