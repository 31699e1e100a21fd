//! The status page, metrics and probes of a running job. This module only reads what the runtime records.

mod flink;
mod metrics;
mod routes;
mod sampler;
mod server;
mod startup;
mod state;
mod status_json;

pub use startup::start_server;
