//! The clients for one bucket.

use std::sync::Arc;

use futures::TryFutureExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};

use super::credentials::Credentials;
use super::endpoint::Endpoint;
use super::errors::classify_client_error;
use super::transport::{Transport, disabled_retry_config};
use crate::error::{Error, ErrorKind, Result};
use crate::store::remote::{RequestResult, RetryingClient};

/// One bucket. The modules `listing` and `upload` add further methods.
pub(super) struct Bucket {
    /// Builds and signs requests, and sends them through `transport`.
    pub(super) s3: AmazonS3,
    pub(super) transport: Transport,
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) client: Arc<RetryingClient>,
}

impl Bucket {
    pub(super) fn new(endpoint: Endpoint, credentials: Credentials) -> Result<Self> {
        let endpoint = Arc::new(endpoint);
        let client = Arc::new(RetryingClient::new(endpoint.origin(), credentials.redactor)?);
        let transport = Transport::new(Arc::clone(&endpoint), Arc::clone(&client))?;
        let s3 = AmazonS3Builder::new()
            .with_credentials(credentials.provider)
            .with_region(&endpoint.region)
            .with_bucket_name(&endpoint.bucket)
            // For this builder, the option means that the endpoint already includes the bucket, in either style.
            .with_virtual_hosted_style_request(true)
            .with_endpoint(endpoint.base_url())
            .with_http_connector(transport.clone())
            .with_retry(disabled_retry_config())
            // A bulk delete has a checksum header that OBS does not document.
            .with_disable_bulk_delete(endpoint.is_obs())
            .build()
            .map_err(|error| Error::from_source(ErrorKind::Settings, error))?;
        Ok(Self { s3, transport, endpoint, client })
    }

    /// Sends the request that `create_request` returns, and retries transient errors.
    pub(super) async fn send_with_retries<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        payload_bytes: usize,
        create_request: impl Fn() -> F,
    ) -> RequestResult<T> {
        self.client.send_with_retries(payload_bytes, || create_request().map_err(classify_client_error)).await
    }
}
