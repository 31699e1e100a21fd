//! A minimal HTTP/1.1 server codec, and an implementation of AWS Signature Version 4 that is independent of the client.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};

use percent_encoding::percent_decode_str;
use ring::{digest, hmac};

pub struct Request {
    pub method: String,
    /// The percent-decoded path, without the leading slash.
    pub key: String,
    pub query: BTreeMap<String, String>,
    /// Header values by lowercase name.
    headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// Reads one request. Returns `None` if the connection is closed or the request is malformed.
    pub fn read_from(connection: &mut impl BufRead) -> Option<Self> {
        let mut lines = connection.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let request_line = lines.next()?;
        let parse_header =
            |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()));
        let headers: BTreeMap<_, _> = lines.filter_map(parse_header).collect();
        let content_length = headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?;
        let mut body = vec![0; content_length];
        connection.read_exact(&mut body).ok()?;

        let (method, rest) = request_line.split_once(" /")?;
        let target = rest.split(' ').next()?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
            .map(|(name, value)| (decode_percent(name), decode_percent(value)))
            .collect();
        Some(Self { method: method.to_owned(), key: decode_percent(path), query, headers, body })
    }

    /// The value of the header `name`, or an empty string.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// The value of the query parameter `name`, or an empty string.
    pub fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    /// Returns a field of the `Authorization` header, such as `Credential`, or an empty string.
    pub fn get_authorization_field(&self, field_name: &str) -> &str {
        let mut fields = self.header("authorization").split([' ', ',']).filter_map(|field| field.split_once('='));
        fields.find(|(name, _)| *name == field_name).map_or("", |(_, value)| value)
    }

    /// Computes the expected signature. It covers the hash of the received body.
    pub fn compute_signature(&self, secret_key: &str, region: &str) -> String {
        let timestamp = self.header("x-amz-date");
        let signed_headers = self.get_authorization_field("SignedHeaders");
        let path = self.key.split('/').map(encode_percent).collect::<Vec<_>>().join("/");
        let parameters =
            self.query.iter().map(|(name, value)| format!("{}={}", encode_percent(name), encode_percent(value)));
        let query = parameters.collect::<Vec<_>>().join("&");
        let headers: String = signed_headers.split(';').map(|name| format!("{name}:{}\n", self.header(name))).collect();
        let body_hash = compute_sha256(&self.body);
        let canonical_request = format!("{}\n/{path}\n{query}\n{headers}\n{signed_headers}\n{body_hash}", self.method);

        let scope = format!("{}/{region}/s3/aws4_request", timestamp.get(..8).unwrap_or_default());
        let request_hash = compute_sha256(canonical_request.as_bytes());
        let string_to_sign = format!("AWS4-HMAC-SHA256\n{timestamp}\n{scope}\n{request_hash}");
        let compute_hmac = |key: Vec<u8>, message: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), message.as_bytes()).as_ref().to_vec()
        };
        let signing_key = scope.split('/').fold(format!("AWS4{secret_key}").into_bytes(), compute_hmac);
        encode_hex(&compute_hmac(signing_key, &string_to_sign))
    }
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn from_xml(root: &str, content: &str) -> Self {
        Self::new(200, format!(r#"<?xml version="1.0" encoding="UTF-8"?><{root}>{content}</{root}>"#))
    }

    pub fn from_error(status: u16, error_code: &str, message: &str) -> Self {
        let content = format_element("Code", error_code) + &format_element("Message", message);
        Self { status, ..Self::from_xml("Error", &content) }
    }

    pub fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// Writes the response with its full `Content-Length`, but with at most `max_body_bytes` of its body.
    pub fn write_to(&self, connection: &mut impl Write, max_body_bytes: usize) -> io::Result<()> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {} Status\r\n{headers}Content-Length: {}\r\n\r\n", self.status, self.body.len());
        connection.write_all(&[head.as_bytes(), &self.body[..max_body_bytes.min(self.body.len())]].concat())
    }
}

/// Formats an XML element with the escaped `value` as its content.
pub fn format_element(name: &str, value: impl ToString) -> String {
    format!("<{name}>{}</{name}>", quick_xml::escape::escape(value.to_string()))
}

/// Returns the SHA-256 digest of `bytes` in hexadecimal.
pub fn compute_sha256(bytes: &[u8]) -> String {
    encode_hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

fn encode_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn encode_percent(value: &str) -> String {
    let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    let encode_byte = |byte| if is_unreserved(byte) { char::from(byte).into() } else { format!("%{byte:02X}") };
    value.bytes().map(encode_byte).collect()
}

fn decode_percent(encoded: &str) -> String {
    percent_decode_str(encoded).decode_utf8_lossy().into_owned()
}
