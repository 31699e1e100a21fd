use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use super::encrypted_stream::{EncryptedStream, PreSharedKey};

const SECRET: &str = "a-secret-that-is-long-enough";
const SOCKET_TIMEOUT: Duration = Duration::from_secs(60);

/// Returns the client's and the server's end of a loopback connection.
fn create_socket_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (server, _) = listener.accept().unwrap();
    (client, server)
}

/// Acts as the server on `socket`, and returns the messages that it receives before its first error.
fn receive_messages(socket: TcpStream, secret: &str) -> Vec<Vec<u8>> {
    let Ok(mut stream) = EncryptedStream::accept(socket, &PreSharedKey::from_secret(secret), SOCKET_TIMEOUT) else {
        return Vec::new();
    };
    std::iter::from_fn(|| stream.reader.read_message().ok()).collect()
}

struct Transfer {
    /// The messages that the server accepted.
    received_messages: Vec<Vec<u8>>,
    /// Everything that the client wrote to its socket.
    client_bytes: Vec<u8>,
}

/// Sends `messages` through a proxy, which passes each byte from the client, with its offset, through `map_byte`.
fn send_through_proxy(
    messages: &[Vec<u8>],
    server_secret: &str,
    map_byte: impl Fn(usize, u8) -> u8 + Sync,
) -> Transfer {
    let (client, downstream) = create_socket_pair();
    let (upstream, server) = create_socket_pair();
    thread::scope(|scope| {
        scope.spawn(|| {
            let key = PreSharedKey::from_secret(SECRET);
            let Ok(mut stream) = EncryptedStream::connect(client, &key, SOCKET_TIMEOUT) else { return };
            let _ = messages.iter().try_for_each(|message| stream.writer.write_message(message));
        });
        scope.spawn(|| {
            let _ = std::io::copy(&mut &upstream, &mut &downstream);
            downstream.shutdown(Shutdown::Both)
        });
        let proxy = scope.spawn(|| {
            let mut client_bytes = Vec::new();
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = (&downstream).read(&mut buffer) {
                let chunk = &buffer[..length];
                let mapped_chunk: Vec<u8> =
                    (client_bytes.len()..).zip(chunk).map(|(offset, byte)| map_byte(offset, *byte)).collect();
                client_bytes.extend_from_slice(chunk);
                let _ = (&upstream).write_all(&mapped_chunk);
            }
            let _ = upstream.shutdown(Shutdown::Write);
            client_bytes
        });
        let received_messages = receive_messages(server, server_secret);
        Transfer { received_messages, client_bytes: proxy.join().unwrap() }
    })
}

#[test]
fn transfers_messages_of_any_length_without_exposing_plaintext() {
    let lengths = [0, 1, 100, 65_518, 65_519, 65_520, 2 * 65_519, 200_000];
    let messages = lengths.map(|length| b"plain text ".iter().copied().cycle().take(length).collect::<Vec<u8>>());
    let transfer = send_through_proxy(&messages, SECRET, |_, byte| byte);
    assert_eq!(transfer.received_messages, messages);
    for plaintext in [SECRET, "plain text"] {
        assert_eq!(memchr::memmem::find(&transfer.client_bytes, plaintext.as_bytes()), None, "{plaintext}");
    }
}

#[test]
fn rejects_client_with_different_secret() {
    let transfer = send_through_proxy(&[b"hello".to_vec()], "some-other-secret-as-long", |_, byte| byte);
    assert_eq!(transfer.received_messages.len(), 0);
}

#[test]
fn closes_connection_before_delivering_modified_message() {
    let messages = [b"first".to_vec(), b"second".to_vec()];
    let byte_count = send_through_proxy(&messages, SECRET, |_, byte| byte).client_bytes.len();
    // Skip the first length prefix: if it grew, the server would wait for the rest of the frame until the timeout.
    for modified_offset in 2..byte_count {
        let flip_bit = |offset, byte: u8| if offset == modified_offset { byte ^ 1 } else { byte };
        let received = send_through_proxy(&messages, SECRET, flip_bit).received_messages;
        assert!(received.len() < messages.len() && messages.starts_with(&received), "byte {modified_offset}");
    }
}

#[test]
fn rejects_replayed_session_with_or_without_mutations() {
    let recorded_bytes = send_through_proxy(&[b"hello".to_vec()], SECRET, |_, byte| byte).client_bytes;
    let mut rng = fastrand::Rng::with_seed(1);
    for iteration in 0..300 {
        let mut bytes = recorded_bytes.clone();
        for _ in 0..iteration % 4 {
            let offset = rng.usize(..bytes.len());
            match rng.u8(..3) {
                0 => bytes[offset] = rng.u8(..),
                1 => bytes.truncate(offset + 1),
                _ => {
                    bytes.splice(offset..offset, (0..rng.usize(..70)).map(|_| rng.u8(..)));
                }
            }
        }
        let (mut client, server) = create_socket_pair();
        client.write_all(&bytes).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(receive_messages(server, SECRET).len(), 0, "iteration {iteration}");
    }
}
