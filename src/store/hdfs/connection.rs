//! The HDFS client, with timeouts and retries.

use std::sync::Arc;

use checkpoint_core::Redactor;
use futures::TryFutureExt;
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, HdfsError};

use super::errors::classify_error;
use crate::error::{Error, Result};
use crate::store::remote::{RequestError, RequestResult, RetryingClient};

const DEFAULT_PORT: u16 = 8020;
/// Limits failover to one quick pass over the name nodes. [`RetryingClient`] retries instead, and logs the reason.
const CLIENT_SETTINGS: [(&str, &str); 3] = [
    ("dfs.client.failover.max.attempts", "4"),
    ("dfs.client.failover.sleep.base.millis", "10"),
    ("ipc.client.connect.timeout", "3000"),
];

/// A lazily established connection to one HDFS cluster. Its methods take absolute paths.
pub(super) struct HdfsConnection {
    pub(super) hdfs: Client,
    pub(super) client: Arc<RetryingClient>,
    /// `hdfs://` followed by the authority.
    pub(super) server: String,
}

impl HdfsConnection {
    pub(super) fn new(authority: &str, user: Option<&str>) -> Result<Self> {
        let server = format!("hdfs://{authority}");
        let client = Arc::new(RetryingClient::new(server.clone(), Redactor::default())?);
        let build_client = |url: &str| {
            let mut builder =
                ClientBuilder::new().with_config(CLIENT_SETTINGS).with_io_runtime(client.runtime().clone());
            if let Some(user) = user {
                builder = builder.with_user(user);
            }
            builder.with_url(url).build()
        };
        let result = match build_client(&format!("{server}/")) {
            // As in Hadoop, an authority that is not a configured name service is a host name.
            Err(HdfsError::InvalidArgument(message)) if message.contains("No NameNode") && !authority.is_empty() => {
                build_client(&format!("{server}:{DEFAULT_PORT}/"))
            }
            result => result,
        };
        let hdfs = result.map_err(|error| {
            Error::settings(format!("{error}; write hdfs://HOST:PORT/PATH, or check the files in HADOOP_CONF_DIR"))
                .with_source(error)
        })?;
        Ok(Self { hdfs, client, server })
    }

    /// Sends the name node request that `create_request` returns, and retries transient errors.
    pub(super) async fn send_with_retries<T, F: Future<Output = hdfs_native::Result<T>>>(
        &self,
        mut create_request: impl FnMut() -> F,
    ) -> RequestResult<T> {
        self.client.send_with_retries(0, || self.track_request(create_request())).await
    }

    /// Sends a `request` that is not idempotent, and blocks until it completes.
    pub(super) fn send_once_blocking<T>(
        &self,
        payload_bytes: usize,
        request: impl Future<Output = hdfs_native::Result<T>>,
    ) -> Result<T> {
        self.client.wait_for_request(self.client.send_once(payload_bytes, self.track_request(request)))
    }

    /// Counts `request` and classifies its error.
    fn track_request<T>(
        &self,
        request: impl Future<Output = hdfs_native::Result<T>>,
    ) -> impl Future<Output = RequestResult<T>> {
        self.client.increment_request_count();
        request.map_err(|error| classify_error(&self.server, error))
    }

    /// Returns the status of `path`, or `None` if it does not exist.
    pub(super) async fn get_status(&self, path: &str) -> RequestResult<Option<FileStatus>> {
        ignore_not_found(self.send_with_retries(|| self.hdfs.get_file_info(path)).await)
    }

    /// Lists the direct children of `directory`. A missing directory or a file has none.
    pub(super) async fn list_children(&self, directory: String) -> RequestResult<Vec<FileStatus>> {
        let children = ignore_not_found(self.send_with_retries(|| self.hdfs.list_status(&directory, false)).await)?;
        Ok(children.into_iter().flatten().filter(|child| child.path != directory).collect())
    }

    /// Deletes the file or empty directory at `path`, if it exists.
    pub(super) async fn delete_path(&self, path: String) -> RequestResult<()> {
        ignore_not_found(self.send_with_retries(|| self.hdfs.delete(&path, false)).await)?;
        Ok(())
    }
}

fn ignore_not_found<T>(result: RequestResult<T>) -> RequestResult<Option<T>> {
    match result {
        Err(RequestError::NotFound) => Ok(None),
        result => result.map(Some),
    }
}
