//! Binds the server's address, or waits for a previous run of the same job to release it.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use crate::backoff::Backoff;
use crate::error::{Error, Result};

const DEFAULT_ADDRESS: &str = "127.0.0.1:8081";
/// Port 0 makes the operating system choose a free port.
const FALLBACK_ADDRESS: &str = "127.0.0.1:0";
const MIN_BIND_RETRY_DELAY: Duration = Duration::from_millis(25);
const MAX_BIND_RETRY_DELAY: Duration = Duration::from_millis(200);
/// Applies to connecting to the server that occupies the address, and again to reading its response.
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PROBE_RESPONSE_BYTES: usize = 32 << 10;

/// The address to serve on, and its socket once that is bound.
pub struct Listener {
    address: String,
    /// `None` while a previous run of the job occupies `address`.
    pub(super) socket: Option<TcpListener>,
}

impl Listener {
    /// Binds `configured_address`. If that is `None`, binds the default address or else any free loopback port.
    ///
    /// An address in use is not an error if its server reports the job `flink_job_id`. That server belongs to a
    /// previous run, which exits once this run has fenced it.
    pub fn bind(configured_address: Option<&str>, flink_job_id: &str) -> Result<Self> {
        let address = configured_address.unwrap_or(DEFAULT_ADDRESS).to_owned();
        let socket = match TcpListener::bind(&address) {
            Ok(socket) => Ok(socket),
            Err(_) if configured_address.is_none() => TcpListener::bind(FALLBACK_ADDRESS),
            Err(error) if error.kind() == ErrorKind::AddrInUse && is_served_by_job(&address, flink_job_id) => {
                tracing::info!(
                    address,
                    "a previous run of this job listens on {address}; the status page starts when that run exits"
                );
                return Ok(Self { address, socket: None });
            }
            // A previous run may have exited since the first `bind`.
            Err(_) => TcpListener::bind(&address),
        };
        let socket = socket.map_err(|error| {
            Error::settings(format!(
                "cannot serve the status page at {address}: {error}; \
                 set `status.listen` to another address, `auto` or `off`"
            ))
            .with_source(error)
        })?;
        log_page_url(&socket)?;
        Ok(Self { address, socket: Some(socket) })
    }

    pub(super) fn address(&self) -> &str {
        &self.address
    }

    /// Returns the bound socket, retrying for as long as the address is occupied.
    pub(super) async fn wait_until_bound(self) -> io::Result<tokio::net::TcpListener> {
        let mut backoff = Backoff::new(MIN_BIND_RETRY_DELAY, MAX_BIND_RETRY_DELAY);
        let socket = match self.socket {
            Some(socket) => socket,
            None => loop {
                if let Ok(socket) = TcpListener::bind(&self.address) {
                    log_page_url(&socket)?;
                    break socket;
                }
                tokio::time::sleep(backoff.next_delay()).await;
            },
        };
        socket.set_nonblocking(true)?;
        tokio::net::TcpListener::from_std(socket)
    }
}

fn log_page_url(socket: &TcpListener) -> io::Result<()> {
    let address = socket.local_addr()?;
    tracing::info!(%address, "status page at http://{address}/");
    Ok(())
}

fn is_served_by_job(address: &str, flink_job_id: &str) -> bool {
    fetch_job_overview(address).is_ok_and(|response| String::from_utf8_lossy(&response).contains(flink_job_id))
}

/// Requests `/jobs/overview` from `address`, and returns the start of the raw response.
fn fetch_job_overview(address: &str) -> io::Result<Vec<u8>> {
    let mut stream = address
        .to_socket_addrs()?
        .find_map(|address| TcpStream::connect_timeout(&address, PROBE_TIMEOUT).ok())
        .ok_or(ErrorKind::NotConnected)?;
    let deadline = Instant::now() + PROBE_TIMEOUT;
    stream.set_write_timeout(Some(PROBE_TIMEOUT))?;
    stream.write_all(b"GET /jobs/overview HTTP/1.0\r\n\r\n")?;
    let mut response = vec![0; MAX_PROBE_RESPONSE_BYTES];
    let mut length = 0;
    while length < response.len() {
        stream.set_read_timeout(Some(deadline.checked_duration_since(Instant::now()).ok_or(ErrorKind::TimedOut)?))?;
        match stream.read(&mut response[length..]) {
            Ok(0) => break,
            Ok(byte_count) => length += byte_count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    response.truncate(length);
    Ok(response)
}
