//! The connection to one other process during one attempt. It carries control messages, timely's data and heartbeats.
//!
//! The last byte of a packet is its type. A heartbeat is an empty packet.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use checkpoint_core::format_duration;
use parking_lot::Mutex;

use super::encrypted_stream::{EncryptedReader, EncryptedStream, EncryptedWriter};
use super::endpoint::ClusterEndpoint;
use crate::error::{Error, Result};
use crate::runtime::event_queue::EventSender;
use crate::runtime::messages::{ControlMessage, CoordinatorEvent};

const CONTROL_PACKET_TYPE: u8 = 0;
const DATA_PACKET_TYPE: u8 = 1;

/// How many heartbeats are sent within one `cluster.timeout`.
const HEARTBEAT_COUNT_PER_TIMEOUT: u32 = 5;
/// How long a graceful close waits for the peers to read the remaining packets and close their side.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const CLOSE_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The connections of one process, by the process index of the peer.
pub type PeerConnections = BTreeMap<usize, PeerConnection>;

/// Sends a buffer of timely's data to the peer, and clears the buffer.
pub type DataSender = Arc<dyn Fn(&mut Vec<u8>) + Send + Sync>;

/// A connection with a reader thread and a heartbeat thread.
///
/// The reader thread reports each control message as [`CoordinatorEvent::MessageReceived`], and the end of the
/// connection as [`CoordinatorEvent::PeerDisconnected`].
pub struct PeerConnection {
    shared: Arc<SharedSocket>,
    /// The peer's data packets, until [`take_data_channel`](Self::take_data_channel) is called.
    data_receiver: Option<Receiver<Vec<u8>>>,
    /// Dropping this sender stops the heartbeat thread.
    _heartbeat_guard: Sender<()>,
}

/// The part of a connection that all its threads use.
struct SharedSocket {
    writer: Mutex<EncryptedWriter>,
    socket: TcpStream,
    /// Why the connection has closed.
    error: OnceLock<Error>,
}

impl SharedSocket {
    /// Sends `packet`. A failure is not returned, since the reader thread detects and reports the closed connection.
    fn send_packet(&self, packet: &[u8]) {
        if self.writer.lock().write_message(packet).is_err_and(|error| is_timeout(&error)) {
            self.shutdown(Shutdown::Both);
        }
    }

    fn send_message(&self, message: &ControlMessage) {
        match serde_json::to_vec(message) {
            Ok(mut packet) => {
                packet.push(CONTROL_PACKET_TYPE);
                self.send_packet(&packet);
            }
            Err(error) => {
                self.close_with_error(
                    Error::job(format!("cannot encode a control message: {error}")).with_source(error),
                );
            }
        }
    }

    /// Closes the connection, and records `error` unless there is an earlier one.
    fn close_with_error(&self, error: Error) {
        self.error.get_or_init(|| error);
        self.shutdown(Shutdown::Both);
    }

    fn shutdown(&self, direction: Shutdown) {
        // This fails only if the connection is already closed.
        let _ = self.socket.shutdown(direction);
    }
}

impl PeerConnection {
    /// Starts the threads for `stream`, which is connected to `process_index`.
    pub(super) fn start(
        endpoint: &ClusterEndpoint,
        process_index: usize,
        stream: EncryptedStream,
        events: &EventSender,
    ) -> Result<Self> {
        let EncryptedStream { writer, reader, socket } = stream;
        let timeout = endpoint.config.timeout;
        let shared = Arc::new(SharedSocket { writer: Mutex::new(writer), socket, error: OnceLock::new() });
        let (data_sender, data_receiver) = mpsc::channel();
        let (heartbeat_guard, heartbeat_stop) = mpsc::channel();
        // Created before the threads, so that dropping it closes the socket if a thread cannot be spawned.
        let connection =
            Self { shared: Arc::clone(&shared), data_receiver: Some(data_receiver), _heartbeat_guard: heartbeat_guard };

        events.spawn_thread(format!("peer-{process_index}"), {
            let peer = endpoint.describe_process(process_index);
            let shared = Arc::clone(&shared);
            let events = events.clone();
            move || {
                let Err(error) = read_packets(reader, &data_sender, |message| {
                    events.send(CoordinatorEvent::MessageReceived(process_index, message));
                });
                shared.close_with_error(disconnection_error(&peer, error, timeout));
                events.send(CoordinatorEvent::PeerDisconnected(process_index));
                Ok(())
            }
        })?;
        events.spawn_thread(format!("heartbeat-{process_index}"), move || {
            while heartbeat_stop.recv_timeout(timeout / HEARTBEAT_COUNT_PER_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                shared.send_packet(&[]);
            }
            Ok(())
        })?;
        Ok(connection)
    }

    /// Sends `message`, or discards it if the connection has closed.
    pub fn send_message(&self, message: &ControlMessage) {
        self.shared.send_message(message);
    }

    /// Returns [`send_message`](Self::send_message) as a function that another thread can own.
    pub fn message_sender(&self) -> impl Fn(&ControlMessage) + Send + use<> {
        let shared = Arc::clone(&self.shared);
        move |message| shared.send_message(message)
    }

    /// Returns why the connection has closed, or `None` while it is open.
    pub fn error(&self) -> Option<Error> {
        self.shared.error.get().cloned()
    }

    /// Returns the sender and the receiver for timely's data, or `None` if they were already taken.
    ///
    /// The receiver yields each buffer that the peer has sent as one item, until the connection closes.
    pub fn take_data_channel(&mut self) -> Option<(DataSender, Receiver<Vec<u8>>)> {
        let data_receiver = self.data_receiver.take()?;
        let shared = Arc::clone(&self.shared);
        let send_data = move |buffer: &mut Vec<u8>| {
            buffer.push(DATA_PACKET_TYPE);
            shared.send_packet(buffer);
            buffer.clear();
        };
        Some((Arc::new(send_data), data_receiver))
    }

    /// Closes `connections` gracefully, so that the peers still receive all packets that were sent.
    pub(super) fn close_all(connections: PeerConnections) {
        for connection in connections.values() {
            connection.shared.shutdown(Shutdown::Write);
        }
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        while connections.values().any(|connection| connection.error().is_none()) && Instant::now() < deadline {
            thread::sleep(CLOSE_POLL_INTERVAL);
        }
    }
}

impl Drop for PeerConnection {
    fn drop(&mut self) {
        self.shared.shutdown(Shutdown::Both);
    }
}

/// Dispatches incoming packets by their type, until the connection fails or closes.
fn read_packets(
    mut reader: EncryptedReader,
    data_sender: &Sender<Vec<u8>>,
    handle_message: impl Fn(ControlMessage),
) -> io::Result<Infallible> {
    loop {
        let mut packet = reader.read_message()?;
        match packet.pop() {
            Some(DATA_PACKET_TYPE) => {
                // There is no receiver once the workers have exited.
                let _ = data_sender.send(packet);
            }
            Some(_) => handle_message(serde_json::from_slice(&packet)?),
            None => {}
        }
    }
}

fn disconnection_error(peer: &str, error: io::Error, timeout: Duration) -> Error {
    let reason = if error.kind() == io::ErrorKind::UnexpectedEof {
        "it closed the connection".to_owned()
    } else if is_timeout(&error) {
        format!("no heartbeat for {} (`cluster.timeout`)", format_duration(timeout))
    } else {
        error.to_string()
    };
    Error::io(format!("lost {peer}: {reason}")).with_source(error)
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
}
