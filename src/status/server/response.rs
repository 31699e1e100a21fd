//! Builds HTTP responses.

use std::fmt::Display;

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

/// The headers of every response. The names are in the case in which they are sent.
pub(super) const COMMON_HEADERS: [(&str, &str); 5] = [
    ("Allow", "GET, HEAD"),
    ("Cache-Control", "no-store"),
    ("Connection", "close"),
    ("X-Content-Type-Options", "nosniff"),
    (
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
];

/// Builds a response whose `body` is UTF-8 text of the type `media_type`.
pub fn build_response(status_code: StatusCode, media_type: &str, body: impl Into<Body>) -> Response {
    (status_code, [(header::CONTENT_TYPE, format!("{media_type}; charset=utf-8"))], body.into()).into_response()
}

/// Builds a plain-text response that consists of one `line`.
pub fn build_text_response(status_code: StatusCode, line: impl Display) -> Response {
    build_response(status_code, "text/plain", format!("{line}\n"))
}

/// Encodes a plain-text response for a connection on which hyper has not parsed a request.
pub(super) fn encode_error_response(status_code: StatusCode, message: impl Display) -> Vec<u8> {
    let body = format!("{message}\n");
    let mut head = format!(
        "HTTP/1.1 {status_code}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n",
        body.len()
    );
    for (name, value) in COMMON_HEADERS {
        head += &format!("{name}: {value}\r\n");
    }
    format!("{head}\r\n{body}").into_bytes()
}
