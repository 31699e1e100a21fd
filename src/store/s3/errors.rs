//! Classifies the errors of S3 and OBS, and adds remedies to their messages.

use std::error::Error;

use http::response::Parts;
use object_store::client::HttpError;
use serde::Deserialize;

use super::endpoint::{Endpoint, Service};
use crate::store::remote::RequestError;

/// The XML body of an error response.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ErrorDocument {
    code: String,
    message: String,
    region: Option<String>,
}

/// Classifies a response whose status is not 2xx.
pub(super) fn classify_response(endpoint: &Endpoint, head: &Parts, body: &[u8]) -> RequestError {
    let ErrorDocument { code, message, region } = quick_xml::de::from_reader(body).unwrap_or_default();
    let Service { scheme, access_key_setting, secret_key_setting } = endpoint.service;
    let server = endpoint.origin();
    let bucket = &endpoint.bucket;
    let status = head.status.as_u16();
    let region_header = head.headers.get("x-amz-bucket-region").and_then(|value| value.to_str().ok());
    let other_region = region_header.or(region.as_deref()).filter(|region| *region != endpoint.region);
    let message: String = message.chars().filter(|character| !character.is_control()).collect();
    let summary = match (code.as_str(), message.as_str()) {
        ("", _) => format!("{server} returned {}", head.status),
        (code, "") => format!("{server} returned {status} {code}"),
        (code, message) => format!("{server} returned {status} {code}: {message}"),
    };
    match (status, code.as_str()) {
        (_, "NoSuchKey") => RequestError::NotFound,
        (416, _) => RequestError::OffsetOutOfRange,
        (412, _) => RequestError::permanent("it was replaced while it was being read"),
        (_, "NoSuchUpload") => RequestError::permanent(format!("the multipart upload no longer exists on {server}")),
        (_, "NoSuchBucket") => {
            RequestError::rejected(format!("there is no such bucket as `{bucket}` at {server}; create it first"))
        }
        (_, "InvalidAccessKeyId") => RequestError::rejected(format!(
            "invalid credentials: {server} does not know the key in `{access_key_setting}`"
        )),
        (_, "SignatureDoesNotMatch") => RequestError::rejected(format!(
            "invalid credentials: {server} reports that `{secret_key_setting}` does not belong to \
             `{access_key_setting}`"
        )),
        (_, "ExpiredToken" | "TokenRefreshRequired" | "InvalidToken" | "InvalidTokenId") => RequestError::rejected(
            format!("the temporary credentials are invalid or have expired; renew `{scheme}.token` and its keys"),
        ),
        // This is transient, because it also occurs if the process is suspended between signing and sending.
        (_, "RequestTimeTooSkewed") => {
            RequestError::transient(format!("this machine's clock is too far from that of {server}; synchronize it"))
        }
        (_, "VirtualHostDomainRequired") => RequestError::rejected(format!(
            "{server} requires the bucket in the host name; use `obs://` with a domain name in `obs.endpoint`"
        )),
        (300..=400, _) if let Some(region) = other_region => {
            let setting = if endpoint.is_obs() { "obs.endpoint" } else { "s3.region" };
            RequestError::rejected(format!(
                "the bucket `{bucket}` is in the region {region}; change `{setting}` to match"
            ))
        }
        (401 | 403, _) => RequestError::rejected(format!("no permission: {summary}; check the access key's policy")),
        (501, _) => RequestError::rejected(summary),
        (408 | 429 | 500.., _) | (_, "RequestTimeout" | "OperationAborted" | "IncompleteBody") => {
            RequestError::transient(summary)
        }
        (300..400, _) | (_, "") => RequestError::rejected(format!("{summary}; check `{scheme}.endpoint`")),
        _ => RequestError::permanent(summary),
    }
}

/// Classifies the `error` of a request that received no response.
pub(super) fn classify_connection_error(endpoint: &Endpoint, error: HttpError) -> RequestError {
    let server = endpoint.origin();
    let scheme = endpoint.service.scheme;
    let root_cause = format_root_cause(&error);
    let classified = if root_cause.contains("certificate") {
        RequestError::rejected(format!(
            "{server} is not trusted: {root_cause}; set SSL_CERT_FILE to the certificate of its CA"
        ))
    } else if root_cause.contains("corrupt message") {
        RequestError::rejected(format!(
            "{server} does not support TLS; if that is intended, start `{scheme}.endpoint` with http://"
        ))
    } else {
        RequestError::transient(format!("{server} is unreachable: {root_cause}"))
    };
    classified.with_source(error)
}

/// Classifies an `error` of `object_store`, which usually wraps the [`RequestError`] that the transport returned.
pub(super) fn classify_client_error(error: impl Error + Send + Sync + 'static) -> RequestError {
    if let Some(request_error) = iterate_sources(&error).find_map(|source| source.downcast_ref::<RequestError>()) {
        return request_error.clone();
    }
    // Any other error follows a status of 200: a truncated body, or an error for one key of a bulk delete.
    let root_cause = format_root_cause(&error);
    let classified = if root_cause.contains("AccessDenied") {
        RequestError::rejected(format!("no permission: {root_cause}"))
    } else {
        RequestError::transient(format!("the response body is truncated or reports an error: {root_cause}"))
    };
    classified.with_source(error)
}

/// Returns the message of the innermost source of `error`.
pub(super) fn format_root_cause(error: &(dyn Error + 'static)) -> String {
    iterate_sources(error).last().unwrap_or(error).to_string()
}

/// Returns `error` followed by its chain of sources.
fn iterate_sources<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use checkpoint_core::S3Config;

    use super::*;

    fn classify_status(status: u16, body: &str) -> RequestError {
        let (head, ()) = http::Response::builder().status(status).body(()).unwrap().into_parts();
        classify_response(&Endpoint::for_s3("logs", &S3Config::default()).unwrap(), &head, body.as_bytes())
    }

    #[test]
    fn classifies_404_as_not_found_only_for_no_such_key() {
        assert_matches!(classify_status(404, "<Error><Code>NoSuchKey</Code></Error>"), RequestError::NotFound);
        for body in ["<Error><Code>NoSuchBucket</Code></Error>", "<html>Not here</html>", ""] {
            assert_matches!(classify_status(404, body), RequestError::Rejected(_), "{body}");
        }
    }

    #[test]
    fn reports_actual_region_on_region_mismatch() {
        let body = "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>";
        let error = classify_status(400, body);
        assert_matches!(error, RequestError::Rejected(_));
        assert_eq!(error.to_string(), "the bucket `logs` is in the region eu-west-1; change `s3.region` to match");
    }

    #[test]
    fn classifies_request_timeout_as_transient_despite_status_400() {
        assert_matches!(classify_status(400, "<Error><Code>RequestTimeout</Code></Error>"), RequestError::Transient(_));
        assert_matches!(classify_status(400, "<Error><Code>EntityTooSmall</Code></Error>"), RequestError::Permanent(_));
    }
}
