//! Accepts connections from the other processes of the cluster, and opens connections to them.

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use checkpoint_core::ClusterConfig;
use parking_lot::Mutex;

use super::encrypted_stream::{EncryptedStream, PreSharedKey};
use super::handshake::Handshake;
use crate::backoff::Backoff;
use crate::checkpoint::RunId;
use crate::error::{Error, Result};
use crate::runtime::context::JobContext;

/// How many handshakes may be in progress in addition to one for each process. A further connection closes the oldest,
/// so that unauthenticated clients cannot block the port.
const MAX_EXTRA_HANDSHAKE_COUNT: usize = 32;
/// The minimum time between two warnings about rejected connections.
const REJECTION_LOG_INTERVAL: Duration = Duration::from_secs(10);
const MIN_ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(25);
const MAX_ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
/// The timeout of the connection that unblocks the listener thread when the endpoint is dropped.
const WAKE_CONNECT_TIMEOUT: Duration = Duration::from_millis(100);

/// The TCP listener of this process, and its client for the other processes. It outlives restarts.
pub struct ClusterEndpoint {
    pub config: ClusterConfig,
    local_handshake: Handshake,
    key: PreSharedKey,
    local_address: SocketAddr,
    /// The latest authenticated connection from each process that no attempt has taken yet, by process index.
    pending_connections: Mutex<BTreeMap<usize, PendingConnection>>,
    last_rejection_logged_at: Mutex<Option<Instant>>,
}

struct PendingConnection {
    /// See [`Handshake::run_id`].
    run_id: Option<RunId>,
    stream: EncryptedStream,
}

impl ClusterEndpoint {
    /// Starts listening, until the endpoint is dropped. Returns `None` for a job without a cluster.
    pub fn bind(context: &JobContext) -> Result<Option<Arc<Self>>> {
        let Some(config) = context.settings.cluster.clone() else { return Ok(None) };
        context.plan.check_records_serializable()?;
        let local_handshake = Handshake::from_context(context);
        let host = &config.hosts[config.process_index];
        let listener = bind_listener(host).map_err(|error| {
            Error::settings(format!(
                "cannot listen at {host}: {error}; `cluster.index` must select this machine's entry in \
                 `cluster.hosts`, and the port must not be in use"
            ))
            .with_source(error)
        })?;
        let endpoint = Arc::new(Self {
            local_handshake,
            key: PreSharedKey::from_secret(config.secret.expose()),
            local_address: listener.local_addr()?,
            pending_connections: Mutex::default(),
            last_rejection_logged_at: Mutex::default(),
            config,
        });
        let weak_endpoint = Arc::downgrade(&endpoint);
        thread::Builder::new()
            .name("cluster-listener".to_owned())
            .spawn(move || accept_connections(&weak_endpoint, &listener))?;
        Ok(Some(endpoint))
    }

    /// Returns the index and the address of a process, for use in messages.
    pub fn describe_process(&self, process_index: usize) -> String {
        format!("process {process_index} at {}", self.config.hosts[process_index])
    }

    /// Connects to `process_index` and exchanges handshakes.
    ///
    /// # Errors
    ///
    /// An error of kind `Settings` means that the two processes are incompatible. All other errors are retryable.
    pub(super) fn connect_to_peer(&self, process_index: usize, run_id: Option<RunId>) -> Result<EncryptedStream> {
        let peer = self.describe_process(process_index);
        let socket = connect_socket(&self.config.hosts[process_index], self.config.timeout)
            .map_err(|error| Error::io(format!("cannot reach {peer}: {error}")).with_source(error))?;
        let (stream, peer_handshake) = self.initiate_handshake(socket, run_id).map_err(|error| {
            Error::io(format!("{peer} did not finish the handshake ({error}); do both have the same `cluster.secret`?"))
                .with_source(error)
        })?;
        if let Some(mismatch) = self.local_handshake.describe_mismatch(&peer_handshake) {
            return Err(Error::settings(format!("cannot run together with {peer}:{mismatch}")));
        }
        if peer_handshake.process_index != process_index {
            return Err(Error::settings(format!("{peer} has `cluster.index` {}", peer_handshake.process_index)));
        }
        Ok(stream)
    }

    /// Removes and returns the pending connection from `process_index`, if there is one for `run_id`.
    pub(super) fn take_pending_connection(
        &self,
        process_index: usize,
        run_id: Option<RunId>,
    ) -> Option<EncryptedStream> {
        let mut pending_connections = self.pending_connections.lock();
        if pending_connections.get(&process_index)?.run_id != run_id {
            return None;
        }
        pending_connections.remove(&process_index).map(|connection| connection.stream)
    }

    /// Performs the client's side of the handshake, and also returns the peer's handshake message.
    fn initiate_handshake(&self, socket: TcpStream, run_id: Option<RunId>) -> io::Result<(EncryptedStream, Handshake)> {
        let mut stream = EncryptedStream::connect(socket, &self.key, self.config.timeout)?;
        stream.writer.write_message(&serde_json::to_vec(&Handshake { run_id, ..self.local_handshake.clone() })?)?;
        let peer_handshake = serde_json::from_slice(&stream.reader.read_message()?)?;
        Ok((stream, peer_handshake))
    }

    /// Performs the server's side of the handshake, and adds the connection to the pending connections.
    fn accept_handshake(&self, socket: &TcpStream) -> io::Result<()> {
        let mut stream = EncryptedStream::accept(socket.try_clone()?, &self.key, self.config.timeout)?;
        // The first Noise message can be replayed. Only this one, which uses the session keys, authenticates the peer.
        let peer_handshake: Handshake = serde_json::from_slice(&stream.reader.read_message()?)?;
        stream.writer.write_message(&serde_json::to_vec(&self.local_handshake)?)?;
        if let Some(mismatch) = self.local_handshake.describe_mismatch(&peer_handshake) {
            return Err(io::Error::other(format!("the peer cannot run together with this process:{mismatch}")));
        }
        let connection = PendingConnection { run_id: peer_handshake.run_id, stream };
        self.pending_connections.lock().insert(peer_handshake.process_index, connection);
        Ok(())
    }

    fn log_rejected_connection(&self, peer_address: SocketAddr, error: &io::Error) {
        // A TCP health check connects and disconnects without sending anything.
        if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset) {
            return;
        }
        let mut last_logged_at = self.last_rejection_logged_at.lock();
        if last_logged_at.is_none_or(|logged_at| logged_at.elapsed() > REJECTION_LOG_INTERVAL) {
            *last_logged_at = Some(Instant::now());
            tracing::warn!(%peer_address, %error, "rejected cluster connection from {peer_address}: {error}");
        }
    }
}

impl Drop for ClusterEndpoint {
    fn drop(&mut self) {
        // Only a connection unblocks the listener thread, which then finds the endpoint dropped and exits.
        let _ = TcpStream::connect_timeout(&self.local_address, WAKE_CONNECT_TIMEOUT);
    }
}

/// Binds to `host`. For a host name, binds to all interfaces, since peers may resolve the name to another address.
fn bind_listener(host: &str) -> io::Result<TcpListener> {
    if host.parse::<SocketAddr>().is_ok() || host.to_ascii_lowercase().starts_with("localhost:") {
        return TcpListener::bind(host);
    }
    let port = host.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).ok_or(io::ErrorKind::InvalidInput)?;
    let wildcard_addresses = [IpAddr::from(Ipv6Addr::UNSPECIFIED), IpAddr::from(Ipv4Addr::UNSPECIFIED)];
    TcpListener::bind(&wildcard_addresses.map(|address| SocketAddr::new(address, port))[..])
}

/// Connects to the first address of `host` that accepts the connection within `timeout`.
fn connect_socket(host: &str, timeout: Duration) -> io::Result<TcpStream> {
    let mut last_error = io::Error::other("the host name resolves to no address");
    for address in host.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, timeout) {
            Ok(socket) => return Ok(socket),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

/// Runs the handshake of each incoming connection on a thread of its own, until `endpoint` is dropped.
fn accept_connections(endpoint: &Weak<ClusterEndpoint>, listener: &TcpListener) {
    let create_backoff = || Backoff::new(MIN_ACCEPT_RETRY_DELAY, MAX_ACCEPT_RETRY_DELAY);
    let mut backoff = create_backoff();
    // The sockets whose handshake is in progress, oldest first.
    let mut handshake_sockets: VecDeque<Weak<TcpStream>> = VecDeque::new();
    loop {
        let accept_result = listener.accept();
        let Some(endpoint) = endpoint.upgrade() else { return };
        let Ok((socket, peer_address)) = accept_result else {
            // The likely cause is that the process has temporarily run out of file descriptors.
            thread::sleep(backoff.next_delay());
            continue;
        };
        backoff = create_backoff();

        handshake_sockets.retain(|socket| socket.strong_count() > 0);
        if handshake_sockets.len() >= endpoint.config.hosts.len() + MAX_EXTRA_HANDSHAKE_COUNT
            && let Some(oldest_socket) = handshake_sockets.pop_front().and_then(|socket| socket.upgrade())
        {
            let _ = oldest_socket.shutdown(Shutdown::Both);
        }
        let socket = Arc::new(socket);
        handshake_sockets.push_back(Arc::downgrade(&socket));
        // If no thread can be spawned, the socket is closed and the peer reconnects.
        let _ = thread::Builder::new().name("cluster-handshake".to_owned()).spawn(move || {
            if let Err(error) = endpoint.accept_handshake(&socket) {
                endpoint.log_rejected_connection(peer_address, &error);
            }
        });
    }
}
