//! The HTTP client, which counts the signed requests that it sends and classifies their errors.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{ClientOptions, RetryConfig};

use super::endpoint::Endpoint;
use super::errors::{classify_connection_error, classify_response, format_root_cause};
use crate::error::{Error, Result};
use crate::store::remote::RetryingClient;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Shorter than the 20 s after which S3 closes an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);

/// Installs ring as the process's TLS provider, unless the job has installed one. It builds much faster than aws-lc.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, which no store requires")]
pub(super) fn install_tls_provider() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Disables the retries of `object_store`. [`RetryingClient`] retries instead, and logs the reason.
pub(super) fn disabled_retry_config() -> RetryConfig {
    RetryConfig { max_retries: 0, ..Default::default() }
}

/// An HTTP service that returns every failure as an [`HttpError`] that wraps a `RequestError`.
#[derive(Debug, Clone)]
pub(super) struct Transport {
    http_client: reqwest::Client,
    endpoint: Arc<Endpoint>,
    retrying_client: Arc<RetryingClient>,
}

impl Transport {
    pub(super) fn new(endpoint: Arc<Endpoint>, retrying_client: Arc<RetryingClient>) -> Result<Self> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("stream-job/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .http1_only()
            // Another crate may enable these features, but offsets must refer to the bytes as they are stored.
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate();
        if endpoint.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        if endpoint.is_loopback() {
            builder = builder.no_proxy();
        }
        if let Some(domain) = endpoint.url.domain().filter(|domain| domain.ends_with(".localhost")) {
            // These domains are loopback addresses (RFC 6761), but many resolvers send them to DNS.
            builder = builder.resolve(domain, SocketAddr::from((Ipv4Addr::LOCALHOST, 0)));
        }
        let http_client = builder.build().map_err(|error| {
            let root_cause = format_root_cause(&error);
            Error::settings(format!("cannot set up TLS: {root_cause}; install CA certificates, or set SSL_CERT_FILE"))
                .with_source(error)
        })?;
        Ok(Self { http_client, endpoint, retrying_client })
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.retrying_client.increment_request_count();
        let error = match self.http_client.call(request).await {
            Ok(response) if response.status().is_success() => return Ok(response),
            Ok(response) => {
                let (head, body) = response.into_parts();
                classify_response(&self.endpoint, &head, &body.bytes().await.unwrap_or_default())
            }
            Err(error) => classify_connection_error(&self.endpoint, error),
        };
        Err(HttpError::new(HttpErrorKind::Unknown, error))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
