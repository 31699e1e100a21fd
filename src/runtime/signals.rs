//! SIGINT and SIGTERM request a graceful shutdown. A second signal terminates the process immediately, which is safe,
//! since the job recovers from any crash.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::error::Result;

/// The longest time that the main thread blocks before it checks [`ShutdownSignal::is_requested`] again.
pub const SHUTDOWN_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Records whether any process of the job has received a signal.
pub struct ShutdownSignal {
    is_requested_locally: Arc<AtomicBool>,
    /// A separate flag, so that the first signal to this process never counts as its second.
    is_requested_by_peer: AtomicBool,
}

impl ShutdownSignal {
    /// Installs the handlers for SIGINT and SIGTERM.
    pub fn install_handlers() -> Result<Self> {
        let is_requested_locally = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&is_requested_locally))?;
            flag::register(signal, Arc::clone(&is_requested_locally))?;
        }
        Ok(Self { is_requested_locally, is_requested_by_peer: AtomicBool::new(false) })
    }

    /// Returns whether this process or a peer has received a signal.
    pub fn is_requested(&self) -> bool {
        self.is_requested_locally.load(Ordering::SeqCst) || self.is_requested_by_peer.load(Ordering::SeqCst)
    }

    /// Records that another process has received a signal.
    pub fn record_peer_request(&self) {
        self.is_requested_by_peer.store(true, Ordering::SeqCst);
    }
}

impl Drop for ShutdownSignal {
    fn drop(&mut self) {
        // With the flag set, the next signal runs its default action, which terminates the process.
        self.is_requested_locally.store(true, Ordering::SeqCst);
    }
}
