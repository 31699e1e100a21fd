//! Resolves the URL and region of a bucket.

use checkpoint_core::__private::ObsHost;
use checkpoint_core::{ObsConfig, S3Config};
use reqwest::Url;

use crate::error::{Error, Result};

const DEFAULT_REGION: &str = "us-east-1";

/// An S3-compatible service, with the names of its settings for error messages.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Service {
    /// The URL scheme, which is also the prefix of the service's settings.
    pub(super) scheme: &'static str,
    pub(super) access_key_setting: &'static str,
    pub(super) secret_key_setting: &'static str,
}

pub(super) const S3: Service =
    Service { scheme: "s3", access_key_setting: "s3.access_key", secret_key_setting: "s3.secret_key" };
pub(super) const OBS: Service = Service { scheme: "obs", access_key_setting: "obs.ak", secret_key_setting: "obs.sk" };

/// The address of one bucket.
#[derive(Debug)]
pub(super) struct Endpoint {
    pub(super) service: &'static Service,
    pub(super) bucket: String,
    /// The bucket's URL, in virtual-hosted style or path style.
    pub(super) url: Url,
    pub(super) region: String,
}

impl Endpoint {
    pub(super) fn for_s3(bucket: &str, config: &S3Config) -> Result<Self> {
        let region = config.region.as_deref().unwrap_or(DEFAULT_REGION).to_owned();
        let url = match &config.endpoint {
            Some(endpoint) => to_path_style_url(parse_endpoint(endpoint, "s3.endpoint")?, bucket),
            None => {
                let domain_suffix = if region.starts_with("cn-") { ".cn" } else { "" };
                let url = parse_endpoint(&format!("s3.{region}.amazonaws.com{domain_suffix}"), "s3.region")?;
                // The wildcard certificate covers only one additional DNS label.
                if bucket.contains('.') { to_path_style_url(url, bucket) } else { to_virtual_hosted_url(url, bucket)? }
            }
        };
        Ok(Self { service: &S3, bucket: bucket.to_owned(), url, region })
    }

    pub(super) fn for_obs(bucket: &str, config: &ObsConfig) -> Result<Self> {
        let Some(endpoint) = &config.endpoint else {
            return Err(Error::settings("`obs.endpoint` is not set; it looks like obs.cn-north-4.myhuaweicloud.com"));
        };
        let url = parse_endpoint(endpoint, "obs.endpoint")?;
        let host = url.host_str().unwrap_or_default();
        let region = ObsHost::parse(host).region.unwrap_or(DEFAULT_REGION).to_owned();
        // OBS requires virtual-hosted style. An IP address or `localhost` cannot use it, and so is another server.
        let url = match url.domain() {
            None | Some("localhost") => to_path_style_url(url, bucket),
            Some(domain) if domain.starts_with(&format!("{bucket}.obs.")) => url,
            Some(_) => to_virtual_hosted_url(url, bucket)?,
        };
        Ok(Self { service: &OBS, bucket: bucket.to_owned(), url, region })
    }

    /// Returns the bucket's URL without a trailing slash.
    pub(super) fn base_url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// Returns the scheme, host and port.
    pub(super) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(super) fn is_obs(&self) -> bool {
        *self.service == OBS
    }

    pub(super) fn is_loopback(&self) -> bool {
        self.url.host_str().is_some_and(checkpoint_core::is_loopback)
    }
}

/// Parses the value of `setting` as an HTTP or HTTPS URL without credentials or a query. The default is HTTPS.
fn parse_endpoint(endpoint: &str, setting: &str) -> Result<Url> {
    let default_scheme = if endpoint.contains("://") { "" } else { "https://" };
    if let Ok(url) = Url::parse(&format!("{default_scheme}{endpoint}"))
        && matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
    {
        return Ok(url);
    }
    // The message omits the value, which may contain credentials.
    Err(Error::settings(format_args!("`{setting}` is not a valid endpoint such as https://host:port")))
}

fn to_path_style_url(mut url: Url, bucket: &str) -> Url {
    url.set_path(&format!("{}/{bucket}", url.path().trim_end_matches('/')));
    url
}

fn to_virtual_hosted_url(mut url: Url, bucket: &str) -> Result<Url> {
    let host = format!("{bucket}.{}", url.host_str().unwrap_or_default());
    url.set_host(Some(&host))
        .map_err(|error| Error::settings(format!("{host} is not a valid host name: {error}")).with_source(error))?;
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the base URL and the region, or the error message.
    fn resolve_obs(bucket: &str, endpoint: &str) -> String {
        match Endpoint::for_obs(bucket, &ObsConfig { endpoint: Some(endpoint.into()), ..Default::default() }) {
            Ok(endpoint) => format!("{} {}", endpoint.base_url(), endpoint.region),
            Err(error) => error.to_string(),
        }
    }

    fn resolve_s3(bucket: &str, region: &str, endpoint: Option<&str>) -> String {
        let config = S3Config { region: Some(region.into()), endpoint: endpoint.map(Into::into), ..Default::default() };
        Endpoint::for_s3(bucket, &config).unwrap().base_url().to_owned()
    }

    #[test]
    fn adds_bucket_to_obs_host_once() {
        let expected = "https://logs.obs.cn-north-4.myhuaweicloud.com cn-north-4";
        assert_eq!(resolve_obs("logs", "obs.cn-north-4.myhuaweicloud.com"), expected);
        assert_eq!(resolve_obs("logs", "https://logs.OBS.cn-north-4.myhuaweicloud.com:443/"), expected);
        assert_eq!(resolve_obs("obs", "obs.eu-de.otc.t-systems.com"), "https://obs.obs.eu-de.otc.t-systems.com eu-de");
        assert_eq!(resolve_obs("logs", "logs.obs.example.com"), "https://logs.obs.example.com us-east-1");
    }

    #[test]
    fn uses_path_style_for_obs_at_ip_address_or_localhost() {
        for server in ["http://127.0.0.1:9000", "http://[::1]:9000", "http://localhost:9000"] {
            assert_eq!(resolve_obs("logs", server), format!("{server}/logs us-east-1"));
        }
    }

    #[test]
    fn omits_invalid_endpoint_from_error() {
        let expected = "`obs.endpoint` is not a valid endpoint such as https://host:port";
        assert_eq!(resolve_obs("logs", "https://a:b@host"), expected);
    }

    #[test]
    fn builds_s3_url_from_region_or_endpoint() {
        assert_eq!(resolve_s3("logs", "eu-west-1", None), "https://logs.s3.eu-west-1.amazonaws.com");
        assert_eq!(resolve_s3("my.logs", "cn-north-1", None), "https://s3.cn-north-1.amazonaws.com.cn/my.logs");
        assert_eq!(resolve_s3("logs", "any", Some("minio:9000")), "https://minio:9000/logs");
    }
}
