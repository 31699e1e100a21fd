//! The thread that runs the server's single-threaded tokio runtime.

use std::io;
use std::thread::{self, JoinHandle};

use axum::Router;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use super::access::AccessPolicy;
use super::connection::{Timeouts, accept_connections};
use super::listener::Listener;
use super::middleware::add_middleware;

/// A running server. Dropping it cancels its tasks and closes its sockets.
pub struct Server {
    runtime: Handle,
    /// The thread, and the sender whose drop stops the thread. It is `None` only during the server's drop.
    thread: Option<(JoinHandle<()>, oneshot::Sender<()>)>,
}

impl Server {
    /// Serves `router` on `listener`. `is_public` is the setting `status.public`.
    pub fn start(listener: Listener, router: Router, is_public: bool) -> io::Result<Self> {
        Self::start_with_timeouts(listener, router, is_public, Timeouts::DEFAULT)
    }

    pub(super) fn start_with_timeouts(
        listener: Listener,
        router: Router,
        is_public: bool,
        timeouts: Timeouts,
    ) -> io::Result<Self> {
        let router = add_middleware(router, AccessPolicy { listen_address: listener.address().to_owned(), is_public });
        let runtime = Builder::new_current_thread().enable_io().enable_time().build()?;
        runtime.spawn(async move {
            match listener.wait_until_bound().await {
                Ok(socket) => accept_connections(socket, router, timeouts).await,
                Err(error) => tracing::warn!(%error, "cannot serve the status page: {error}"),
            }
        });
        let handle = runtime.handle().clone();
        let (stop_sender, stop_receiver) = oneshot::channel();
        let thread = thread::Builder::new().name("status".to_owned()).spawn(move || {
            // Nothing is ever sent: this returns when the sender is dropped.
            let _ = runtime.block_on(stop_receiver);
        })?;
        Ok(Self { runtime: handle, thread: Some((thread, stop_sender)) })
    }

    /// Runs `task` on the server's thread until it completes or the server is dropped.
    pub fn spawn_task(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((thread, stop_sender)) = self.thread.take() {
            drop(stop_sender);
            // The panic hook has already reported any panic of the thread.
            let _ = thread.join();
        }
    }
}
