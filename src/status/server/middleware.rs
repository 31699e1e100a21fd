//! The checks that precede routing, and the headers that every response gets.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};

use super::access::{AccessPolicy, ConnectionAddresses};
use super::response::{COMMON_HEADERS, build_text_response};

/// Wraps `router` in the middleware. Each request must have a [`ConnectionAddresses`] extension.
pub(super) fn add_middleware(router: Router, policy: AccessPolicy) -> Router {
    // A layer of `router` itself would run after routing, when it is too late to normalize the path.
    Router::new()
        .fallback_service(router)
        .layer(from_fn_with_state(Arc::new(policy), check_request))
        .layer(map_response(async |response: Response| (COMMON_HEADERS, response).into_response()))
}

/// Rejects a request whose method or client is not allowed. Passes any other request on with a normalized path, so
/// that the access check and the router see the same path.
async fn check_request(
    State(policy): State<Arc<AccessPolicy>>,
    Extension(addresses): Extension<ConnectionAddresses>,
    mut request: Request,
    next: Next,
) -> Response {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return build_text_response(StatusCode::METHOD_NOT_ALLOWED, "the server is read-only; use GET or HEAD");
    }
    let path = normalize_path(request.uri().path());
    let host = request.headers().get(header::HOST).map(|host| String::from_utf8_lossy(host.as_bytes()));
    if let Err(reason) = policy.check_access(addresses, host.as_deref(), &path) {
        return build_text_response(StatusCode::FORBIDDEN, reason);
    }
    match path.parse() {
        Ok(uri) => *request.uri_mut() = uri,
        Err(error) => return build_text_response(StatusCode::BAD_REQUEST, error),
    }
    next.run(request).await
}

/// Removes repeated and trailing slashes from `path`, and the prefix `/v1` under which Flink also serves `/jobs`.
pub(super) fn normalize_path(path: &str) -> String {
    let components: Vec<&str> = path.split('/').filter(|component| !component.is_empty()).collect();
    let start_index = usize::from(components.starts_with(&["v1", "jobs"]));
    format!("/{}", components[start_index..].join("/"))
}
