//! Maps each path to its handler. `server/access.rs` decides which clients may request a path.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use checkpoint_core::JobSettings;
use serde_json::{Value, json};

use super::server::{build_response, build_text_response};
use super::state::StatusState;
use super::{flink, metrics, status_json};
use crate::runtime::metrics::JobPhase;

/// A longer string in a JSON response, such as an error that quotes a large record, is truncated.
const MAX_STRING_BYTES: usize = 8 << 10;
const PROMETHEUS_MEDIA_TYPE: &str = "text/plain; version=0.0.4";

/// The path, media type and contents of each file of the status page.
const STATIC_FILES: [(&str, &str, &str); 5] = [
    ("/", "text/html", include_str!("page/index.html")),
    ("/page.css", "text/css", include_str!("page/page.css")),
    ("/page.js", "text/javascript", include_str!("page/page.js")),
    ("/drawings.js", "text/javascript", include_str!("page/drawings.js")),
    ("/text.js", "text/javascript", include_str!("page/text.js")),
];

type SharedState = Arc<StatusState>;

pub(super) fn build_router(state: SharedState) -> Router {
    let router = if state.context.is_leader() { build_leader_router() } else { build_follower_router() };
    router.route("/readyz", get(get_readiness)).with_state(state)
}

fn build_leader_router() -> Router<SharedState> {
    let mut router = Router::new();
    for (path, media_type, contents) in STATIC_FILES {
        router = router.route(path, get(async move || build_response(StatusCode::OK, media_type, contents)));
    }
    router
        .route("/status.json", get(get_status_json))
        .route("/metrics", get(get_metrics))
        .route("/healthz", get(get_health))
        .route("/jobs/overview", get(get_job_overview))
        .route("/jobs/{id}/checkpoints", get(get_checkpoints))
        .route("/jobs/{id}/checkpoints/config", get(get_checkpoint_config))
        .fallback(async || build_not_found_response("no such path"))
}

/// Only the leader tracks checkpoints, and its metrics include those of the followers. A follower exports no metrics,
/// so that no record is counted twice.
fn build_follower_router() -> Router<SharedState> {
    Router::new()
        .route("/healthz", get(async || build_text_response(StatusCode::OK, "ok")))
        .route("/metrics", get(async || build_response(StatusCode::OK, PROMETHEUS_MEDIA_TYPE, "")))
        .fallback(refer_to_leader)
}

async fn refer_to_leader(State(state): State<SharedState>) -> Response {
    let leader_address = state.context.settings.cluster.as_ref().and_then(|cluster| cluster.hosts.first());
    let leader_host = leader_address.and_then(|address| address.rsplit_once(':')).map_or("", |(host, _)| host);
    build_text_response(
        StatusCode::NOT_FOUND,
        format_args!("process 0, on {leader_host}, serves the job's status; this one serves only /healthz and /readyz"),
    )
}

async fn get_readiness(State(state): State<SharedState>) -> Response {
    let phase = state.context.metrics.lock_status().phase;
    let status_code = if phase == JobPhase::Running { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    build_text_response(status_code, status_json::format_phase(phase))
}

async fn get_health(State(state): State<SharedState>) -> Response {
    match state.find_health_error() {
        None => build_text_response(StatusCode::OK, "ok"),
        Some(error) => build_text_response(StatusCode::SERVICE_UNAVAILABLE, error),
    }
}

async fn get_metrics(State(state): State<SharedState>) -> Response {
    match metrics::encode_metrics(&state) {
        Ok(body) => build_response(StatusCode::OK, PROMETHEUS_MEDIA_TYPE, body),
        Err(error) => build_text_response(StatusCode::INTERNAL_SERVER_ERROR, error),
    }
}

async fn get_status_json(State(state): State<SharedState>) -> Response {
    build_json_response(&state, status_json::describe_job(&state))
}

async fn get_job_overview(State(state): State<SharedState>) -> Response {
    build_json_response(&state, flink::describe_job_overview(&state))
}

async fn get_checkpoints(State(state): State<SharedState>, Path(job_id): Path<String>) -> Response {
    build_job_response(&state, &job_id, flink::describe_checkpoints)
}

async fn get_checkpoint_config(State(state): State<SharedState>, Path(job_id): Path<String>) -> Response {
    build_job_response(&state, &job_id, flink::describe_checkpoint_config)
}

/// Responds with the result of `describe`, or with 404 if `job_id` is not this job's id.
fn build_job_response(state: &StatusState, job_id: &str, describe: fn(&StatusState) -> Value) -> Response {
    if job_id == state.flink_job_id {
        build_json_response(state, describe(state))
    } else {
        build_not_found_response("no such job; /jobs/overview has this job's id")
    }
}

/// Responds in the format of Flink's errors.
fn build_not_found_response(message: &'static str) -> Response {
    build_response(StatusCode::NOT_FOUND, "application/json", json!({ "errors": [message] }).to_string())
}

fn build_json_response(state: &StatusState, mut value: Value) -> Response {
    redact_and_truncate_strings(&mut value, &state.context.settings);
    build_response(StatusCode::OK, "application/json", value.to_string())
}

fn redact_and_truncate_strings(value: &mut Value, settings: &JobSettings) {
    match value {
        Value::String(string) => {
            // Redaction comes first, because the redactor would not recognize a truncated secret.
            *string = settings.redact(string);
            if string.len() > MAX_STRING_BYTES {
                string.replace_range(string.floor_char_boundary(MAX_STRING_BYTES).., "…");
            }
        }
        Value::Array(elements) => {
            for element in elements {
                redact_and_truncate_strings(element, settings);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                redact_and_truncate_strings(field, settings);
            }
        }
        _ => {}
    }
}
