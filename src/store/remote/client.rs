//! Timeouts and retries for the requests to one server.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use checkpoint_core::Redactor;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

use super::{RequestError, RequestResult};
use crate::backoff::Backoff;
use crate::error::{Error, ErrorKind, Result};

struct Timeouts {
    /// The timeout of a single request without a payload.
    request: Duration,
    /// The time since the first try after which a failed request is no longer retried.
    retry: Duration,
}

/// These apply until the server first responds. They are short, so that a wrong address fails the start quickly.
const INITIAL_TIMEOUTS: Timeouts = Timeouts { request: Duration::from_secs(8), retry: Duration::from_secs(3) };
const STEADY_STATE_TIMEOUTS: Timeouts = Timeouts { request: Duration::from_secs(30), retry: Duration::from_secs(60) };
/// The timeout of a request is extended by the time that its payload takes at this rate.
const MIN_UPLOAD_BYTES_PER_SECOND: usize = 64 << 10;
/// Jitter multiplies each delay by 1.5 on average, so the mean delay grows from 50 ms to 2 s.
const MIN_RETRY_DELAY: Duration = Duration::from_millis(33);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(1333);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Runs the requests to one server with timeouts and retries, and converts their errors.
#[derive(Debug)]
pub(crate) struct RetryingClient {
    runtime: &'static Handle,
    /// The server's address, for messages.
    server: String,
    redactor: Redactor,
    /// Whether the server has ever responded with success or `NotFound`.
    has_responded: AtomicBool,
    request_count: AtomicU64,
    last_warning_at: Mutex<Option<Instant>>,
}

impl RetryingClient {
    /// Creates a client for `server`. `redactor` removes the credentials from errors and warnings.
    pub(crate) fn new(server: String, redactor: Redactor) -> Result<Self> {
        Ok(Self {
            runtime: get_shared_runtime()?,
            server,
            redactor,
            has_responded: AtomicBool::new(false),
            request_count: AtomicU64::new(0),
            last_warning_at: Mutex::new(None),
        })
    }

    pub(crate) fn runtime(&self) -> &'static Handle {
        self.runtime
    }

    /// Blocks until `future` completes. Unlike tokio's `block_on`, this also works inside a user's async `main`.
    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let _runtime_guard = self.runtime.enter();
        futures::executor::block_on(tokio::task::unconstrained(future))
    }

    /// Blocks until `request` completes, and converts its error with [`convert_error`](Self::convert_error).
    pub(crate) fn wait_for_request<T>(&self, request: impl Future<Output = RequestResult<T>>) -> Result<T> {
        self.block_on(request).map_err(|error| self.convert_error(error))
    }

    pub(crate) fn increment_request_count(&self) {
        self.request_count.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn request_count(&self) -> u64 {
        self.request_count.load(Ordering::Relaxed)
    }

    /// Runs `request` once, with a timeout that grows with `payload_bytes`.
    pub(crate) async fn send_once<T>(
        &self,
        payload_bytes: usize,
        request: impl Future<Output = RequestResult<T>>,
    ) -> RequestResult<T> {
        let upload_time = Duration::from_secs((payload_bytes / MIN_UPLOAD_BYTES_PER_SECOND) as u64);
        let timeout = self.timeouts().request + upload_time;
        let result = tokio::time::timeout(timeout, request).await.unwrap_or_else(|elapsed| {
            let message = format!("the request to {} timed out after {} s", self.server, timeout.as_secs());
            Err(RequestError::transient(message).with_source(elapsed))
        });
        if matches!(result, Ok(_) | Err(RequestError::NotFound)) {
            self.has_responded.store(true, Ordering::Relaxed);
        }
        result
    }

    /// Runs the request that `create_request` returns, and retries transient errors until the retry timeout.
    pub(crate) async fn send_with_retries<T, F: Future<Output = RequestResult<T>>>(
        &self,
        payload_bytes: usize,
        mut create_request: impl FnMut() -> F,
    ) -> RequestResult<T> {
        let started_at = Instant::now();
        let mut backoff = Backoff::with_jitter(MIN_RETRY_DELAY, MAX_RETRY_DELAY);
        let mut is_first_try = true;
        loop {
            let result = self.send_once(payload_bytes, create_request()).await;
            // The first try alone can exceed the retry timeout. A server that has responded before still gets a retry.
            let should_retry = (is_first_try && self.has_responded()) || started_at.elapsed() < self.timeouts().retry;
            match result {
                Err(error @ RequestError::Transient(_)) if should_retry => {
                    if !is_first_try {
                        self.log_retry(&error);
                    }
                }
                result => return result,
            }
            tokio::time::sleep(backoff.next_delay()).await;
            is_first_try = false;
        }
    }

    /// Converts `error` to an [`Error`] that contains no credentials, neither in its message nor in its source.
    pub(crate) fn convert_error(&self, error: RequestError) -> Error {
        let kind = match error {
            RequestError::NotFound => ErrorKind::NotFound,
            // Credentials that worked before may work again, so a rejection is fatal only before the first success.
            RequestError::Rejected(_) if !self.has_responded() => ErrorKind::Settings,
            _ => ErrorKind::Io,
        };
        let converted = Error::new(kind, self.redactor.redact(&error.to_string()));
        if self.contains_secret(&error) { converted } else { converted.with_source(error) }
    }

    fn contains_secret(&self, error: &(dyn std::error::Error + 'static)) -> bool {
        std::iter::successors(Some(error), |&error| error.source()).any(|error| {
            let output = format!("{error} {error:?}");
            self.redactor.redact(&output) != output
        })
    }

    fn has_responded(&self) -> bool {
        self.has_responded.load(Ordering::Relaxed)
    }

    fn timeouts(&self) -> &'static Timeouts {
        if self.has_responded() { &STEADY_STATE_TIMEOUTS } else { &INITIAL_TIMEOUTS }
    }

    /// Logs a warning, at most once per `WARNING_INTERVAL`.
    fn log_retry(&self, error: &RequestError) {
        let mut last_warning_at = self.last_warning_at.lock();
        if last_warning_at.is_none_or(|time| time.elapsed() > WARNING_INTERVAL) {
            *last_warning_at = Some(Instant::now());
            let error = self.redactor.redact(&error.to_string());
            tracing::warn!(server = %self.server, %error, "{error}; retrying");
        }
    }
}

/// Returns the runtime that performs the I/O of all remote stores, and starts it on first use.
fn get_shared_runtime() -> Result<&'static Handle> {
    static RUNTIME: LazyLock<Result<Runtime, Arc<std::io::Error>>> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(2).thread_name("store").enable_all().build().map_err(Arc::new)
    });
    RUNTIME.as_ref().map(Runtime::handle).map_err(|error| {
        Error::from_source(ErrorKind::Io, Arc::clone(error)).context("cannot start the I/O threads for remote stores")
    })
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;
    use std::io;

    use super::*;

    #[test]
    fn convert_error_keeps_source_unless_it_contains_secret() {
        let mut redactor = Redactor::default();
        redactor.add_secret("SECRETMARKERKEY");
        let client = RetryingClient::new("server".into(), redactor).unwrap();
        let convert = |message: &str, source_message: &str| {
            client.convert_error(RequestError::permanent(message).with_source(io::Error::other(source_message)))
        };
        assert!(convert("failed", "reset").source().unwrap().source().unwrap().is::<io::Error>());
        for error in [convert("bad SECRETMARKERKEY", "reset"), convert("failed", "bad SECRETMARKERKEY")] {
            assert!(error.source().is_none() && !format!("{error:?}").contains("SECRETMARKERKEY"), "{error:?}");
        }
    }
}
