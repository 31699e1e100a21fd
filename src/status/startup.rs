//! Starts the status server of a job.

use std::sync::Arc;

use checkpoint_core::StatusListen;

use super::routes::build_router;
use super::server::{Listener, Server};
use super::state::StatusState;
use crate::error::Result;
use crate::runtime::JobContext;

/// Serves at the address in `status.listen` until the returned server is dropped. Returns `None` if that is `off`.
///
/// `command_line` is the executable's path and the flags for the `restore` commands that the page displays.
pub fn start_server(context: &JobContext, command_line: Vec<String>) -> Result<Option<Server>> {
    let configured_address = match &context.settings.status_listen {
        StatusListen::Off => return Ok(None),
        StatusListen::Auto => None,
        StatusListen::Address(address) => Some(address.as_str()),
    };
    let state = Arc::new(StatusState::new(context, command_line));
    let listener = Listener::bind(configured_address, &state.flink_job_id)?;
    let server = Server::start(listener, build_router(Arc::clone(&state)), context.settings.status_public)?;
    server.spawn_task(async move { state.samples.record_samples(&state.context).await });
    Ok(Some(server))
}
