//! An authenticated, encrypted stream of messages: the Noise protocol over TCP, keyed by `cluster.secret`.
//!
//! A frame is a two-byte big-endian length followed by one Noise message. An application message spans one or more
//! frames, and ends with the first frame that is not full. At most one frame is buffered before the peer has proved
//! that it knows the secret.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use snow::{HandshakeState, StatelessTransportState};

/// This pattern derives new session keys for each connection, and only between holders of the pre-shared key.
const NOISE_PROTOCOL: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
const NOISE_PROLOGUE: &[u8] = b"stream-job cluster 1";
const LENGTH_PREFIX_BYTES: usize = size_of::<u16>();
const MAX_CIPHERTEXT_BYTES: usize = u16::MAX as usize;
const AUTHENTICATION_TAG_BYTES: usize = 16;
/// The plaintext size of a full frame.
const MAX_PLAINTEXT_BYTES: usize = MAX_CIPHERTEXT_BYTES - AUTHENTICATION_TAG_BYTES;

/// The SHA-256 hash of `cluster.secret`.
#[derive(Clone)]
pub struct PreSharedKey([u8; 32]);

impl PreSharedKey {
    pub fn from_secret(secret: &str) -> Self {
        let mut key = [0; 32];
        key.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, secret.as_bytes()).as_ref());
        Self(key)
    }

    fn create_noise_builder(&self) -> Result<snow::Builder<'_>, snow::Error> {
        snow::Builder::new(NOISE_PROTOCOL.parse()?).prologue(NOISE_PROLOGUE)?.psk(0, &self.0)
    }
}

/// A connection whose Noise handshake is complete. Its two halves can be used from different threads.
pub struct EncryptedStream {
    pub writer: EncryptedWriter,
    pub reader: EncryptedReader,
    /// A handle for shutting the connection down while other threads are blocked on it.
    pub socket: TcpStream,
}

impl EncryptedStream {
    /// Performs the Noise handshake as the client. `timeout` applies to every read and write from now on.
    pub fn connect(socket: TcpStream, key: &PreSharedKey, timeout: Duration) -> io::Result<Self> {
        let noise = key.create_noise_builder().and_then(snow::Builder::build_initiator);
        Self::perform_handshake(socket, noise.map_err(create_authentication_error)?, timeout)
    }

    /// Performs the Noise handshake as the server. `timeout` applies to every read and write from now on.
    pub fn accept(socket: TcpStream, key: &PreSharedKey, timeout: Duration) -> io::Result<Self> {
        let noise = key.create_noise_builder().and_then(snow::Builder::build_responder);
        Self::perform_handshake(socket, noise.map_err(create_authentication_error)?, timeout)
    }

    fn perform_handshake(socket: TcpStream, mut noise: HandshakeState, timeout: Duration) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        let mut input = BufReader::new(socket.try_clone()?);
        let mut frame_buffer = Vec::new();
        while !noise.is_handshake_finished() {
            if noise.is_my_turn() {
                write_frame(&socket, &mut frame_buffer, |ciphertext| noise.write_message(&[], ciphertext))?;
            } else {
                let ciphertext = read_frame(&mut input, &mut frame_buffer)?;
                noise.read_message(ciphertext, &mut []).map_err(create_authentication_error)?;
            }
        }
        let noise = Arc::new(noise.into_stateless_transport_mode().map_err(create_authentication_error)?);
        let output = socket.try_clone()?;
        let writer = EncryptedWriter { output, noise: Arc::clone(&noise), next_nonce: 0, frame_buffer: Vec::new() };
        let reader = EncryptedReader { input, noise, next_nonce: 0, frame_buffer };
        Ok(Self { writer, reader, socket })
    }
}

/// The sending half of an [`EncryptedStream`].
pub struct EncryptedWriter {
    output: TcpStream,
    noise: Arc<StatelessTransportState>,
    next_nonce: u64,
    frame_buffer: Vec<u8>,
}

impl EncryptedWriter {
    /// Encrypts and sends `message`, which may have any length.
    pub fn write_message(&mut self, message: &[u8]) -> io::Result<()> {
        // The last chunk is never full, and may be empty.
        let (full_chunks, last_chunk) = message.split_at(message.len() - message.len() % MAX_PLAINTEXT_BYTES);
        for chunk in full_chunks.chunks(MAX_PLAINTEXT_BYTES).chain([last_chunk]) {
            // Increment first, so that a nonce is never reused, even after a failed write.
            let nonce = self.next_nonce;
            self.next_nonce += 1;
            write_frame(&self.output, &mut self.frame_buffer, |ciphertext| {
                self.noise.write_message(nonce, chunk, ciphertext)
            })?;
        }
        Ok(())
    }
}

/// The receiving half of an [`EncryptedStream`].
pub struct EncryptedReader {
    input: BufReader<TcpStream>,
    noise: Arc<StatelessTransportState>,
    next_nonce: u64,
    frame_buffer: Vec<u8>,
}

impl EncryptedReader {
    /// Receives, authenticates and decrypts the next message.
    pub fn read_message(&mut self) -> io::Result<Vec<u8>> {
        let mut message = Vec::new();
        loop {
            let ciphertext = read_frame(&mut self.input, &mut self.frame_buffer)?;
            let offset = message.len();
            message.resize(offset + ciphertext.len(), 0);
            let plaintext_length = self
                .noise
                .read_message(self.next_nonce, ciphertext, &mut message[offset..])
                .map_err(create_authentication_error)?;
            self.next_nonce += 1;
            message.truncate(offset + plaintext_length);
            if plaintext_length < MAX_PLAINTEXT_BYTES {
                return Ok(message);
            }
        }
    }
}

/// Writes one frame. `encrypt` fills the slice that it is given, and returns the length of the ciphertext.
fn write_frame(
    mut output: &TcpStream,
    buffer: &mut Vec<u8>,
    encrypt: impl FnOnce(&mut [u8]) -> Result<usize, snow::Error>,
) -> io::Result<()> {
    buffer.resize(LENGTH_PREFIX_BYTES + MAX_CIPHERTEXT_BYTES, 0);
    let length = encrypt(&mut buffer[LENGTH_PREFIX_BYTES..]).map_err(create_authentication_error)?;
    buffer[..LENGTH_PREFIX_BYTES].copy_from_slice(&(length as u16).to_be_bytes());
    output.write_all(&buffer[..LENGTH_PREFIX_BYTES + length])
}

/// Reads one frame into `buffer`, and returns its ciphertext.
fn read_frame<'a>(input: &mut impl Read, buffer: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
    let mut length_prefix = [0; LENGTH_PREFIX_BYTES];
    input.read_exact(&mut length_prefix)?;
    let length = usize::from(u16::from_be_bytes(length_prefix));
    buffer.resize(buffer.len().max(length), 0);
    input.read_exact(&mut buffer[..length])?;
    Ok(&buffer[..length])
}

fn create_authentication_error(error: snow::Error) -> io::Error {
    let message = format!("the peer's data cannot be authenticated with this `cluster.secret` ({error})");
    io::Error::new(io::ErrorKind::InvalidData, message)
}
