//! A download that resumes at its current offset after a transient error.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::future::{self, BoxFuture, Either};
use futures::stream::BoxStream;

use super::{RequestError, RequestResult, RetryingClient};

/// The content of a file from some offset to its end.
pub(crate) type ByteStream = BoxStream<'static, RequestResult<Bytes>>;

/// Opens a file at the given offset.
type OpenStreamFn = Box<dyn Fn(u64) -> BoxFuture<'static, RequestResult<ByteStream>> + Send>;

/// A blocking reader over a [`ByteStream`], which it reopens after a transient error.
pub(crate) struct ResumingReader {
    client: Arc<RetryingClient>,
    url: String,
    stream: Option<ByteStream>,
    open_stream: OpenStreamFn,
    /// The file offset of the first byte after `buffer`.
    next_offset: u64,
    /// The bytes that were received and not read yet.
    buffer: Bytes,
    is_end_of_file: bool,
}

impl ResumingReader {
    /// Creates a reader that starts at `offset`, with a `stream` that is already open at that offset if there is one.
    ///
    /// `open_stream` must always open the same version of the file. `url` names the file in error messages.
    pub(crate) fn new(
        client: &Arc<RetryingClient>,
        url: String,
        offset: u64,
        stream: Option<ByteStream>,
        open_stream: OpenStreamFn,
    ) -> Self {
        Self {
            client: Arc::clone(client),
            url,
            stream,
            open_stream,
            next_offset: offset,
            buffer: Bytes::new(),
            is_end_of_file: false,
        }
    }

    fn receive_chunk(&mut self) -> RequestResult<()> {
        let request = self.client.send_with_retries(0, || {
            // A failed try drops the stream, so the next try opens a new one.
            let stream = match self.stream.take() {
                Some(stream) => Either::Left(future::ok(stream)),
                None => Either::Right((self.open_stream)(self.next_offset)),
            };
            async move {
                let mut stream = stream.await?;
                Ok((stream.try_next().await?, stream))
            }
        });
        match self.client.block_on(request) {
            Ok((Some(chunk), stream)) => {
                self.next_offset += chunk.len() as u64;
                self.buffer = chunk;
                self.stream = Some(stream);
            }
            Ok((None, _)) | Err(RequestError::OffsetOutOfRange) => self.is_end_of_file = true,
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

impl Read for ResumingReader {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.buffer.is_empty() && !self.is_end_of_file {
            self.receive_chunk()
                .map_err(|error| self.client.convert_error(error).context(format_args!("cannot read {}", self.url)))?;
        }
        let byte_count = output.len().min(self.buffer.len());
        output[..byte_count].copy_from_slice(&self.buffer.split_to(byte_count));
        Ok(byte_count)
    }
}
