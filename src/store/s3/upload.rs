//! Uploads an object with a single request if it is small, and otherwise as a concurrent multipart upload.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use futures::TryFutureExt;
use object_store::ObjectStoreExt;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as ObjectKey;
use tokio::task::JoinHandle;

use super::bucket::Bucket;
use super::errors::classify_client_error;
use crate::error::{Error, Result};
use crate::store::remote::{RequestError, RequestResult, read_part};

const MAX_CONCURRENT_PART_COUNT: usize = 4;
/// The limit of both S3 and OBS on the number of parts.
const MAX_PART_COUNT: usize = 10_000;
/// The server needs time to assemble each part, so each extends the final request's timeout as this payload would.
const COMPLETION_BYTES_PER_PART: usize = 64 << 10;

type PartUploadTask = JoinHandle<RequestResult<PartId>>;

/// The part size grows with `part_index`, so that small uploads use little memory and large ones fit the part limit.
fn compute_part_bytes(part_index: usize) -> usize {
    (8 << 20) * (1 + part_index / 1000)
}

async fn join_part_upload(task: PartUploadTask) -> RequestResult<PartId> {
    task.await.map_err(|error| RequestError::permanent(error.to_string()).with_source(error))?
}

impl Bucket {
    /// Uploads `content` as the object `key`.
    pub(super) fn upload_object(self: &Arc<Self>, key: &ObjectKey, content: &mut dyn Read) -> Result<()> {
        let Self { s3, client, .. } = &**self;
        let first_part = read_part(content, compute_part_bytes(0))?;
        if first_part.len() < compute_part_bytes(0) {
            let request = self.send_with_retries(first_part.len(), || s3.put(key, first_part.clone().into()));
            client.wait_for_request(request)?;
            return Ok(());
        }
        let upload_id = client.wait_for_request(self.send_with_retries(0, || s3.create_multipart(key)))?;
        let mut tasks = VecDeque::new();
        let result = self.upload_parts(key, &upload_id, first_part, content, &mut tasks).and_then(|parts| {
            let create_request = || s3.complete_multipart(key, &upload_id, parts.clone());
            client.wait_for_request(self.send_with_retries(parts.len() * COMPLETION_BYTES_PER_PART, create_request))?;
            Ok(())
        });
        if result.is_err() {
            for task in tasks {
                task.abort();
            }
            // This is not retried, since the server may be down. `abort_incomplete_uploads` aborts the upload later.
            let request = s3.abort_multipart(key, &upload_id).map_err(classify_client_error);
            let _ = client.block_on(client.send_once(0, request));
        }
        result
    }

    /// Uploads `part` and then the remainder of `content`. After an error, `tasks` holds the unfinished part uploads.
    fn upload_parts(
        self: &Arc<Self>,
        key: &ObjectKey,
        upload_id: &str,
        mut part: Bytes,
        content: &mut dyn Read,
        tasks: &mut VecDeque<PartUploadTask>,
    ) -> Result<Vec<PartId>> {
        let mut uploaded_parts = Vec::new();
        while !part.is_empty() {
            let part_index = uploaded_parts.len() + tasks.len();
            if part_index == MAX_PART_COUNT {
                return Err(Error::io("the file exceeds 429 GiB, the maximum size of a multipart upload"));
            }
            tasks.push_back(self.spawn_part_upload(key.clone(), upload_id.to_owned(), part_index, part));
            part = read_part(content, compute_part_bytes(part_index + 1))?;
            let max_task_count = if part.is_empty() { 0 } else { MAX_CONCURRENT_PART_COUNT - 1 };
            while tasks.len() > max_task_count
                && let Some(oldest_task) = tasks.pop_front()
            {
                uploaded_parts.push(self.client.wait_for_request(join_part_upload(oldest_task))?);
            }
        }
        Ok(uploaded_parts)
    }

    fn spawn_part_upload(
        self: &Arc<Self>,
        key: ObjectKey,
        upload_id: String,
        part_index: usize,
        part: Bytes,
    ) -> PartUploadTask {
        let bucket = Arc::clone(self);
        self.client.runtime().spawn(async move {
            let create_request = || bucket.s3.put_part(&key, &upload_id, part_index, part.clone().into());
            bucket.send_with_retries(part.len(), create_request).await
        })
    }
}
