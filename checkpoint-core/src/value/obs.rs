//! Parses the host names of Huawei's Object Storage Service (OBS).

/// The components of a host of the form `[BUCKET.]obs.[dualstack.]REGION.DOMAIN`.
#[derive(Debug, PartialEq, Eq)]
pub struct ObsHost<'a> {
    /// The bucket name, if the host starts with one.
    pub bucket: Option<&'a str>,
    /// The host without the bucket name.
    pub endpoint: &'a str,
    /// The region, such as `cn-north-4`.
    pub region: Option<&'a str>,
}

impl<'a> ObsHost<'a> {
    /// Parses a lower-case `host`, which may have a port. A host of any other form has no bucket and no region.
    pub fn parse(host: &'a str) -> Self {
        if let Some((bucket, _)) = host.rsplit_once(".obs.")
            && let endpoint = &host[bucket.len() + 1..]
            && let Some(region) = parse_region(endpoint)
        {
            return Self { bucket: Some(bucket), endpoint, region: Some(region) };
        }
        Self { bucket: None, endpoint: host, region: parse_region(host) }
    }
}

/// Returns the region of `obs.[dualstack.]REGION.DOMAIN`.
///
/// The domain must have at least two labels, so that `store.obs.example.com` is not mistaken for an OBS host.
fn parse_region(endpoint: &str) -> Option<&str> {
    let labels: Vec<&str> = endpoint.split('.').collect();
    match labels[..] {
        ["obs", "dualstack", region, _, _, ..] | ["obs", region, _, _, ..] => Some(region),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::ObsHost;

    #[test]
    fn parses_bucket_endpoint_and_region_from_host() {
        for (host, bucket, endpoint, region) in [
            ("obs.r-1.example.com", None, "obs.r-1.example.com", Some("r-1")),
            ("my.logs.obs.r-1.example.com:443", Some("my.logs"), "obs.r-1.example.com:443", Some("r-1")),
            ("obs.obs.r-1.example.com", Some("obs"), "obs.r-1.example.com", Some("r-1")),
            ("logs.obs.dualstack.r-1.example.com", Some("logs"), "obs.dualstack.r-1.example.com", Some("r-1")),
            ("store.obs.example.com", None, "store.obs.example.com", None),
            ("127.0.0.1:9000", None, "127.0.0.1:9000", None),
        ] {
            assert_eq!(ObsHost::parse(host), ObsHost { bucket, endpoint, region });
        }
    }
}
