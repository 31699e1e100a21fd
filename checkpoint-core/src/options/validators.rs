//! Validators for the values of built-in settings. Each returns the canonical form of a valid value.

use std::time::Duration;

use crate::value::{BadValue, Size, StorageLocation, format_duration, net, parse_duration, scalar, url};

/// The maximum of every duration setting: 100 years, which can be added to any `Instant` without overflow.
pub(crate) const MAX_DURATION: Duration = Duration::from_hours(36_500 * 24);

const MAX_JOB_NAME_BYTES: usize = 128;

/// The characters that are invalid in a Windows file name or have a special meaning in a URL.
const FORBIDDEN_JOB_NAME_CHARS: &str = r#"/\:*?"<>|#%"#;

pub(super) fn validate_non_empty(input: &str) -> Result<String, BadValue> {
    if input.is_empty() {
        return Err(BadValue::new("the value is empty").help("give a value, or omit the setting"));
    }
    Ok(input.to_owned())
}

pub(super) fn validate_duration(input: &str, min: Duration) -> Result<String, BadValue> {
    let input = input.trim();
    let duration = parse_duration(input)?;
    if duration < min {
        let message = if duration.is_zero() {
            "the duration cannot be zero".to_owned()
        } else {
            format!("`{input}` is too short")
        };
        return Err(BadValue::new(message).help(format_args!("use at least `{}`", format_duration(min))));
    }
    if duration > MAX_DURATION {
        return Err(BadValue::new(format_args!("`{input}` is too long"))
            .help(format_args!("use at most `{}`", format_duration(MAX_DURATION))));
    }
    Ok(format_duration(duration))
}

pub(super) fn validate_size(input: &str, min: Size) -> Result<String, BadValue> {
    let input = input.trim();
    let size: Size = input.parse()?;
    if size < min {
        return Err(BadValue::new(format_args!("`{input}` is too small")).help(format_args!("use at least `{min}`")));
    }
    Ok(size.to_string())
}

/// The job name is used as a directory name on any platform, in URLs, and as a Kafka consumer group.
pub(super) fn validate_job_name(input: &str) -> Result<String, BadValue> {
    let name = input.trim();
    let syntax_error = match name.chars().find(|&c| c.is_control() || FORBIDDEN_JOB_NAME_CHARS.contains(c)) {
        Some(c) if c.is_control() => Some("the name contains a control character".to_owned()),
        Some(c) => Some(format!("`{name}` contains `{c}`")),
        None if name.is_empty() => Some("the name is empty".to_owned()),
        None if name.starts_with('.') || name.ends_with('.') => Some(format!("`{name}` starts or ends with `.`")),
        None => None,
    };
    if let Some(message) = syntax_error {
        return Err(BadValue::new(message)
            .help("the name is used as a directory name; use letters of any script, digits, `-`, `_` and `.`"));
    }
    if is_windows_device_name(name) {
        return Err(BadValue::new(format_args!("`{name}` is a reserved device name on Windows"))
            .help("the name is used as a directory name; choose another"));
    }
    if name.len() > MAX_JOB_NAME_BYTES {
        return Err(BadValue::new(format_args!("the name has {} bytes", name.len()))
            .help(format_args!("use at most {MAX_JOB_NAME_BYTES}")));
    }
    Ok(name.to_owned())
}

/// Windows reserves these names with any extension.
fn is_windows_device_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).to_ascii_uppercase();
    matches!(
        stem.as_bytes(),
        b"CON" | b"PRN" | b"AUX" | b"NUL" | [b'C', b'O', b'M', b'1'..=b'9'] | [b'L', b'P', b'T', b'1'..=b'9']
    )
}

pub(super) fn validate_checkpoint_path(input: &str) -> Result<String, BadValue> {
    let location: StorageLocation = input.parse()?;
    if input.trim().split(['/', '\\']).any(|component| component == "..") {
        return Err(url::parent_component_error());
    }
    // A `.properties` file has no trailing comments, so one would become part of the path.
    if input.contains(" #") {
        return Err(BadValue::new("the path contains ` #`").help("put the comment on a separate line"));
    }
    Ok(location.to_string())
}

pub(super) fn validate_local_directory(input: &str) -> Result<String, BadValue> {
    match input.parse()? {
        StorageLocation::Local(path) => Ok(path.display().to_string()),
        remote => Err(BadValue::new(format_args!("`{remote}` is not a local directory"))
            .help("working files need a local disk; checkpoints go to `path`")),
    }
}

pub(super) fn validate_endpoint(input: &str) -> Result<String, BadValue> {
    let endpoint = input.trim().trim_end_matches('/');
    let (scheme, address) = endpoint.split_once("://").unwrap_or(("https", endpoint));
    if address.contains('@') {
        return Err(url::credentials_in_url_error("https"));
    }
    scalar::parse_choice("scheme", scheme, &[((), &["https"]), ((), &["http"])])?;
    if address.contains('/') {
        return Err(BadValue::new("an endpoint cannot have a path")
            .help("give only the server; the bucket and prefix belong in `path`"));
    }
    net::parse_server_address(address)?;
    Ok(endpoint.to_ascii_lowercase())
}

pub(super) fn validate_listen_address(input: &str) -> Result<String, BadValue> {
    let address = input.trim().to_ascii_lowercase();
    if matches!(address.as_str(), "off" | "auto") {
        return Ok(address);
    }
    if !address.contains(':') || matches!(net::parse_host_and_port(&address)?, (_, None)) {
        return Err(BadValue::new(format_args!("`{address}` is not a host and a port"))
            .help("write it like `127.0.0.1:8081`, or `off`"));
    }
    Ok(address)
}
