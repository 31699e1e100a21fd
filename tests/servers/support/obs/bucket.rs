//! An in-memory bucket that reproduces the reported differences between OBS and S3.

use std::collections::BTreeMap;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};

use super::http::{Request, Response, compute_sha256, format_element};

const MAX_PAGE_ENTRY_COUNT: usize = 1000;
/// The minimum size of every part of a multipart upload except the last.
const MIN_PART_BYTES: usize = 100 << 10;

struct StoredObject {
    content: Vec<u8>,
    etag: String,
    modified_at: DateTime<Utc>,
}

#[derive(Default)]
pub struct Bucket {
    objects: BTreeMap<String, StoredObject>,
    /// Maps the key and the id of each incomplete multipart upload to its parts by part number.
    uploads: BTreeMap<(String, String), BTreeMap<u32, Vec<u8>>>,
}

impl Bucket {
    /// Stores an object without an HTTP request, and returns its ETag.
    pub fn insert_object(&mut self, key: &str, content: Vec<u8>) -> String {
        let etag = compute_sha256(&content);
        let object = StoredObject { content, etag: etag.clone(), modified_at: SystemTime::now().into() };
        self.objects.insert(key.to_owned(), object);
        etag
    }

    pub fn list_keys(&self) -> Vec<String> {
        self.objects.keys().cloned().collect()
    }

    /// Initiates a multipart upload and returns its id, which contains characters that need percent-encoding.
    pub fn initiate_upload(&mut self, key: &str) -> String {
        let upload_id = format!("{:x}+/=", fastrand::u64(..));
        self.uploads.insert((key.to_owned(), upload_id.clone()), BTreeMap::new());
        upload_id
    }

    /// Lists the keys of the multipart uploads that were neither completed nor aborted.
    pub fn list_incomplete_uploads(&self) -> Vec<String> {
        self.uploads.keys().map(|(key, _)| key.clone()).collect()
    }

    pub fn handle_request(&mut self, request: Request) -> Response {
        let has_parameter = |name| request.query.contains_key(name);
        match (request.method.as_str(), request.key.as_str()) {
            ("GET", "") if has_parameter("uploads") => self.handle_list_uploads(&request),
            ("GET", "") => self.handle_list_objects(&request),
            (_, "") => Response::from_error(501, "NotImplemented", ""),
            _ if has_parameter("uploadId") => self.handle_upload_request(request),
            ("POST", key) if has_parameter("uploads") => {
                let upload_id = self.initiate_upload(key);
                Response::from_xml("InitiateMultipartUploadResult", &format_element("UploadId", upload_id))
            }
            // `If-None-Match` is ignored, because OBS may not support conditional writes.
            ("PUT", key) => Response::new(200, "").with_header("ETag", self.insert_object(key, request.body)),
            ("GET", _) => self.handle_get_object(&request),
            ("DELETE", key) => {
                self.objects.remove(key);
                Response::new(204, "")
            }
            _ => Response::from_error(501, "NotImplemented", ""),
        }
    }

    fn handle_get_object(&self, request: &Request) -> Response {
        let Some(StoredObject { content, etag, .. }) = self.objects.get(&request.key) else {
            return Response::from_error(404, "NoSuchKey", "");
        };
        let is_etag_match = ["", etag].contains(&request.header("if-match"));
        let range_start = request.header("range").trim_start_matches("bytes=").trim_end_matches('-').parse::<usize>();
        let length = content.len();
        let response = match range_start {
            _ if !is_etag_match => Response::from_error(412, "PreconditionFailed", ""),
            Ok(start) if start >= length => Response::from_error(416, "InvalidRange", ""),
            Ok(start) => Response::new(206, &content[start..])
                .with_header("Content-Range", format!("bytes {start}-{}/{length}", length - 1)),
            Err(_) => Response::new(200, content.clone()),
        };
        response.with_header("ETag", etag)
    }

    /// Paginates by the `marker` parameter only, and never returns a continuation token.
    fn handle_list_objects(&self, request: &Request) -> Response {
        let prefix = request.parameter("prefix");
        let marker = request.parameter("marker");
        let page_size = request.parameter("max-keys").parse().unwrap_or(MAX_PAGE_ENTRY_COUNT).min(MAX_PAGE_ENTRY_COUNT);
        let mut objects = self.objects.iter().filter(|(key, _)| key.starts_with(prefix) && key.as_str() > marker);
        let format_entry = |(key, object): (&String, &StoredObject)| {
            let key = format_element("Key", key);
            let time = format_element("LastModified", object.modified_at.to_rfc3339_opts(SecondsFormat::Millis, true));
            let size = format_element("Size", object.content.len());
            format!("<Contents>{key}{time}{size}</Contents>")
        };
        let entries: String = objects.by_ref().take(page_size).map(format_entry).collect();
        let is_truncated = objects.next().is_some();
        Response::from_xml("ListBucketResult", &(format_element("IsTruncated", is_truncated) + &entries))
    }

    fn handle_list_uploads(&self, request: &Request) -> Response {
        let prefix = request.parameter("prefix");
        let marker = (request.parameter("key-marker").to_owned(), request.parameter("upload-id-marker").to_owned());
        let mut uploads = self.uploads.keys().filter(|upload| upload.0.starts_with(prefix) && **upload > marker);
        let format_entry = |(key, upload_id): &_| {
            format!("<Upload>{}{}</Upload>", format_element("Key", key), format_element("UploadId", upload_id))
        };
        let entries: String = uploads.by_ref().take(MAX_PAGE_ENTRY_COUNT).map(format_entry).collect();
        let is_truncated = uploads.next().is_some();
        Response::from_xml("ListMultipartUploadsResult", &(format_element("IsTruncated", is_truncated) + &entries))
    }

    /// Handles UploadPart (PUT), CompleteMultipartUpload (POST) and AbortMultipartUpload (DELETE).
    fn handle_upload_request(&mut self, request: Request) -> Response {
        let upload = (request.key.clone(), request.parameter("uploadId").to_owned());
        let Some(parts) = self.uploads.get_mut(&upload) else { return Response::from_error(404, "NoSuchUpload", "") };
        match request.method.as_str() {
            "PUT" => {
                let part_number = request.parameter("partNumber").parse().unwrap();
                parts.insert(part_number, request.body);
                Response::new(200, "").with_header("ETag", format!("part-{part_number}"))
            }
            "POST" => {
                let body = String::from_utf8(request.body).unwrap();
                let format_part = |part_number| {
                    format_element("ETag", format!("part-{part_number}")) + &format_element("PartNumber", part_number)
                };
                let lists_all_parts = parts.keys().all(|part_number| body.contains(&format_part(part_number)));
                if !lists_all_parts || parts.values().rev().skip(1).any(|part| part.len() < MIN_PART_BYTES) {
                    return Response::from_error(400, "InvalidPart", "");
                }
                let content = self.uploads.remove(&upload).unwrap().into_values().collect::<Vec<_>>().concat();
                let etag = self.insert_object(&request.key, content);
                Response::from_xml("CompleteMultipartUploadResult", &format_element("ETag", etag))
            }
            _ => {
                self.uploads.remove(&upload);
                Response::new(204, "")
            }
        }
    }
}
