//! Lists objects and incomplete multipart uploads.
//!
//! `object_store` cannot list multipart uploads, and treats a page without a continuation token as the last page. OBS
//! returns no token after 1,000 objects, and paginates only by marker, as in version 1 of `ListObjects`.

use chrono::{DateTime, Utc};
use object_store::aws::AwsAuthorizer;
use object_store::client::{HttpRequestBody, HttpService};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::bucket::Bucket;
use super::errors::{classify_client_error, format_root_cause};
use crate::store::remote::{RequestError, RequestResult};

const MAX_PAGE_KEY_COUNT: usize = 1000;
/// All characters except the unreserved ones of RFC 3986.
const ESCAPED_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A response of `ListObjects` or `ListObjectsV2`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ObjectPage {
    is_truncated: bool,
    next_continuation_token: Option<String>,
    next_marker: Option<String>,
    #[serde(default)]
    contents: Vec<ListedObject>,
}

impl ObjectPage {
    /// Returns the continuation token, or else the marker, or else the last key.
    fn next_cursor(&self) -> Option<Cursor> {
        let clone_non_empty = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        if let Some(token) = clone_non_empty(&self.next_continuation_token) {
            return Some(Cursor::ContinuationToken(token));
        }
        let last_key = || self.contents.last().map(|object| object.key.clone());
        clone_non_empty(&self.next_marker).or_else(last_key).map(Cursor::Marker)
    }
}

/// The start of a page. An empty string requests the first page.
#[derive(PartialEq)]
enum Cursor {
    ContinuationToken(String),
    /// The key after which the page starts.
    Marker(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct ListedObject {
    pub(super) key: String,
    pub(super) size: u64,
    pub(super) last_modified: DateTime<Utc>,
}

/// A response of `ListMultipartUploads`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct UploadPage {
    is_truncated: bool,
    #[serde(default, rename = "Upload")]
    uploads: Vec<MultipartUpload>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct MultipartUpload {
    pub(super) key: String,
    pub(super) upload_id: String,
}

impl Bucket {
    /// Lists the objects whose keys start with `prefix` and sort after `start_after`.
    pub(super) async fn list_objects(&self, prefix: &str, start_after: &str) -> RequestResult<Vec<ListedObject>> {
        self.list_pages(prefix, start_after, usize::MAX).await
    }

    /// Returns the first object whose key starts with `prefix`.
    pub(super) async fn find_first_object(&self, prefix: &str) -> RequestResult<Option<ListedObject>> {
        Ok(self.list_pages(prefix, "", 1).await?.into_iter().next())
    }

    /// Requests pages until the listing ends or has at least `limit` objects.
    async fn list_pages(&self, prefix: &str, start_after: &str, limit: usize) -> RequestResult<Vec<ListedObject>> {
        let max_keys = limit.min(MAX_PAGE_KEY_COUNT).to_string();
        let mut objects = Vec::new();
        // S3 can return an empty page within a range of deleted versions, and only a token can continue after that.
        let mut cursor = if self.endpoint.is_obs() {
            Cursor::Marker(start_after.to_owned())
        } else {
            Cursor::ContinuationToken(String::new())
        };
        loop {
            let mut parameters = vec![("max-keys", max_keys.as_str()), ("prefix", prefix)];
            match &cursor {
                Cursor::ContinuationToken(token) if token.is_empty() => {
                    parameters.extend([("list-type", "2"), ("start-after", start_after)]);
                }
                Cursor::ContinuationToken(token) => {
                    parameters.extend([("list-type", "2"), ("continuation-token", token)]);
                }
                Cursor::Marker(key) => parameters.push(("marker", key)),
            }
            let page: ObjectPage = self.fetch_page(&parameters).await?;
            let next_cursor = page.next_cursor();
            objects.extend(page.contents);
            if !page.is_truncated || objects.len() >= limit {
                return Ok(objects);
            }
            cursor = next_cursor.filter(|next| *next != cursor).ok_or_else(|| self.pagination_error(prefix))?;
        }
    }

    /// Lists the multipart uploads whose keys start with `prefix`, and that are neither completed nor aborted.
    pub(super) async fn list_multipart_uploads(&self, prefix: &str) -> RequestResult<Vec<MultipartUpload>> {
        let mut uploads: Vec<MultipartUpload> = Vec::new();
        loop {
            let (key, upload_id) = uploads.last().map_or(("", ""), |last| (&last.key, &last.upload_id));
            let parameters =
                [("key-marker", key), ("prefix", prefix), ("upload-id-marker", upload_id), ("uploads", "")];
            let page: UploadPage = self.fetch_page(&parameters).await?;
            if page.is_truncated && (page.uploads.is_empty() || page.uploads.last() == uploads.last()) {
                return Err(self.pagination_error(prefix));
            }
            uploads.extend(page.uploads);
            if !page.is_truncated {
                return Ok(uploads);
            }
        }
    }

    fn pagination_error(&self, prefix: &str) -> RequestError {
        RequestError::permanent(format!(
            "{} returned `IsTruncated=true` for prefix `{prefix}` without a new continuation token or marker",
            self.endpoint.origin()
        ))
    }

    /// Sends a GET request for the bucket with the query `parameters`, and parses the XML response.
    ///
    /// Parameters with an empty value are omitted, except for the flag `uploads`.
    async fn fetch_page<T: DeserializeOwned>(&self, parameters: &[(&str, &str)]) -> RequestResult<T> {
        let query: Vec<_> = parameters
            .iter()
            .filter(|(name, value)| !value.is_empty() || *name == "uploads")
            .map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED_CHARACTERS)))
            .collect();
        let url = format!("{}/?{}", self.endpoint.base_url(), query.join("&"));
        let invalid_listing_error = |reason: &dyn std::fmt::Display| {
            RequestError::rejected(format!(
                "{} did not return a listing ({reason}); check `{}.endpoint`",
                self.endpoint.origin(),
                self.endpoint.service.scheme
            ))
        };
        match self.client.send_with_retries(0, || self.send_signed_get(&url)).await {
            Ok(body) => {
                quick_xml::de::from_reader(&body[..]).map_err(|error| invalid_listing_error(&error).with_source(error))
            }
            Err(RequestError::NotFound) => Err(invalid_listing_error(&"it treated the bucket name as an object key")),
            Err(error) => Err(error),
        }
    }

    /// Signs and sends a GET request for `url`, and returns the response body.
    async fn send_signed_get(&self, url: &str) -> RequestResult<bytes::Bytes> {
        let credentials = self.s3.credentials().get_credential().await.map_err(|error| {
            let message = format!("cannot get credentials for `s3.instance_role`: {}", format_root_cause(&error));
            RequestError::transient(message).with_source(error)
        })?;
        let mut request = http::Request::get(url).body(HttpRequestBody::empty()).map_err(classify_client_error)?;
        let signer = AwsAuthorizer::new(&credentials, "s3", &self.endpoint.region);
        signer.try_authorize(&mut request, None).map_err(classify_client_error)?;
        let response = self.transport.call(request).await.map_err(classify_client_error)?;
        response.into_body().bytes().await.map_err(classify_client_error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_listing_parsers() {
        let samples = [
            "<?xml version=\"1.0\"?><ListBucketResult xmlns=\"s3\"><IsTruncated>true</IsTruncated>\
             <Contents><Key>a&amp;&#x8ba2;</Key>\
             <Size>7</Size><Owner><ID>1</ID></Owner><LastModified>2024-01-31T05:00:00.000Z</LastModified></Contents>\
             <NextContinuationToken><![CDATA[t]]></NextContinuationToken></ListBucketResult>",
            "<Result><Upload><Key>a</Key><UploadId>1</UploadId></Upload><IsTruncated>false</IsTruncated></Result>",
        ];
        crate::fuzz::check_parser(&samples, |body| {
            let cursor = quick_xml::de::from_reader(body).map(|page: ObjectPage| page.next_cursor());
            cursor.is_ok() & quick_xml::de::from_reader::<_, UploadPage>(body).is_ok()
        });
    }
}
