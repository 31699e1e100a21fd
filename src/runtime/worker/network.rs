//! Adapts a [`PeerConnection`] to the socket interface that timely expects.
//!
//! Timely's network threads panic on any I/O error, and the workers then panic too. So this adapter never fails. When
//! the connection closes, it synthesizes timely's end-of-stream header, which makes the peer appear to have finished.
//! The connection itself reports the failure to the coordinator.

use std::io::{self, Cursor, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use parking_lot::Mutex;
use timely::communication::allocator::zero_copy::stream::Stream;

use crate::runtime::cluster::{DataSender, PeerConnection};

/// The message header with which timely ends a stream: six `u64` fields that are all zero.
///
/// Timely does not guarantee this format, so `Cargo.toml` pins its version and the tests below check the header.
const END_OF_STREAM_HEADER: [u8; 48] = [0; 48];

/// The socket that timely's send thread and receive thread use for one peer.
pub struct TimelySocket {
    data_sender: DataSender,
    /// `None` once the connection has closed and the end-of-stream header has been synthesized.
    data_receiver: Arc<Mutex<Option<Receiver<Vec<u8>>>>>,
    write_buffer: Vec<u8>,
    read_buffer: Cursor<Vec<u8>>,
}

impl TimelySocket {
    /// Takes the data channel of `connection`. Returns `None` if it was already taken.
    pub fn from_connection(connection: &mut PeerConnection) -> Option<Self> {
        let (data_sender, data_receiver) = connection.take_data_channel()?;
        Some(Self::new(data_sender, Arc::new(Mutex::new(Some(data_receiver)))))
    }

    fn new(data_sender: DataSender, data_receiver: Arc<Mutex<Option<Receiver<Vec<u8>>>>>) -> Self {
        Self { data_sender, data_receiver, write_buffer: Vec::new(), read_buffer: Cursor::default() }
    }
}

impl Write for TimelySocket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_buffer.write(bytes)
    }

    /// Sends the buffered bytes as one packet. Timely flushes only at message boundaries, so a lost connection never
    /// leaves the peer with a partial message.
    fn flush(&mut self) -> io::Result<()> {
        // Timely's own end-of-stream header is not sent. The peer synthesizes one when the connection closes, and
        // timely panics if it receives two.
        if !self.write_buffer.is_empty() && self.write_buffer != END_OF_STREAM_HEADER {
            (self.data_sender)(&mut self.write_buffer);
        }
        Ok(())
    }
}

impl Read for TimelySocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.read_buffer.position() == self.read_buffer.get_ref().len() as u64 {
            let mut data_receiver = self.data_receiver.lock();
            let Some(receiver) = &*data_receiver else { return Ok(0) };
            let packet = receiver.recv().unwrap_or_else(|_| {
                *data_receiver = None;
                END_OF_STREAM_HEADER.to_vec()
            });
            self.read_buffer = Cursor::new(packet);
        }
        self.read_buffer.read(buffer)
    }
}

impl Stream for TimelySocket {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self::new(Arc::clone(&self.data_sender), Arc::clone(&self.data_receiver)))
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    /// Does nothing, since the connection still carries control messages after timely has finished.
    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};
    use std::sync::mpsc;

    use timely::communication::Hooks;
    use timely::communication::allocator::zero_copy::tcp::{recv_loop, send_loop};
    use timely::communication::networking::MessageHeader;

    use super::*;

    /// Creates a socket whose connection has closed, and returns it with a receiver for the packets that it sends.
    fn create_disconnected_socket() -> (TimelySocket, Receiver<Vec<u8>>) {
        let (packet_sender, sent_packets) = mpsc::channel();
        let data_sender = Arc::new(move |buffer: &mut Vec<u8>| packet_sender.send(std::mem::take(buffer)).unwrap());
        let (_, data_receiver) = mpsc::channel();
        (TimelySocket::new(data_sender, Arc::new(Mutex::new(Some(data_receiver)))), sent_packets)
    }

    /// Runs timely's send loop without any workers, so that it only ends the stream.
    fn end_stream(socket: impl Stream) {
        send_loop(socket, Vec::new(), 0, 1, None, None);
    }

    #[test]
    fn matches_end_of_stream_header_written_by_timely() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        end_stream(TcpStream::connect(listener.local_addr().unwrap()).unwrap());

        let mut written_bytes = Vec::new();
        listener.accept().unwrap().0.read_to_end(&mut written_bytes).unwrap();
        assert_eq!(written_bytes, END_OF_STREAM_HEADER);
    }

    #[test]
    fn ends_timely_receive_loop_without_panic_when_connection_closes() {
        let header = MessageHeader::try_read(&END_OF_STREAM_HEADER).unwrap();
        assert_eq!(header.length, 0);
        assert_eq!(header.required_bytes(), END_OF_STREAM_HEADER.len());

        // The loop panics if the stream ends before a complete header, or continues after it.
        let (socket, _) = create_disconnected_socket();
        recv_loop(socket, Vec::new(), 0, 0, 1, Hooks::default().refill, None);
    }

    #[test]
    fn does_not_send_end_of_stream_header_to_peer() {
        let (socket, sent_packets) = create_disconnected_socket();
        end_stream(socket);
        assert_eq!(sent_packets.try_iter().count(), 0);
    }
}
