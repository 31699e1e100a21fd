//! The URL syntax that storage locations, inputs and outputs share.

use std::path::PathBuf;

use super::bad_value::{BadValue, format_choices};
use super::net;
use crate::key::find_closest_match;

/// The URL schemes of a storage location.
pub(crate) const STORAGE_SCHEMES: &[&str] = &["file", "s3", "obs", "hdfs"];
/// The URL schemes of a source's input or a sink's output.
pub(crate) const CONNECTOR_SCHEMES: &[&str] = &["file", "s3", "obs", "hdfs", "kafka"];

/// Returns whether `path` starts with a drive letter or is a UNC path (`\\server\share`).
pub(super) fn is_windows_path(path: &str) -> bool {
    let has_drive_letter = matches!(path.as_bytes(), [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic());
    has_drive_letter || path.starts_with(r"\\")
}

/// Splits a URL into its normalized scheme and the part after `://`. Returns `None` if `input` is a plain path.
///
/// Fails if the scheme is not one of `schemes`, if the URL contains credentials, or if `input` is a malformed URL that
/// would otherwise be accepted as a relative path.
pub(super) fn split_scheme<'a>(input: &'a str, schemes: &[&str]) -> Result<Option<(String, &'a str)>, BadValue> {
    validate_characters(input)?;
    if is_windows_path(input) {
        return Ok(None);
    }
    // The full-width colon and the semicolon are common typos for `:`.
    let (raw_scheme, rest) = input.split_at(input.find([':', '：', ';', '/', '\\']).unwrap_or(input.len()));
    let scheme = match raw_scheme.to_ascii_lowercase().as_str() {
        // The schemes of Hadoop's and Flink's S3 file systems.
        "s3a" | "s3n" | "s3p" => "s3".to_owned(),
        other => other.to_owned(),
    };
    let is_supported = schemes.contains(&scheme.as_str());

    if let Some(after_scheme) = rest.strip_prefix("://") {
        if has_credentials(&scheme, after_scheme) {
            return Err(credentials_in_url_error(&scheme));
        }
        if !is_supported {
            return Err(unknown_scheme_error(raw_scheme, schemes));
        }
        return Ok(Some((scheme, after_scheme)));
    }
    if scheme == "file" && rest.starts_with(":/") {
        return Ok(Some((scheme, &rest[1..])));
    }
    if is_supported && (rest.starts_with([':', '：', ';']) || rest.starts_with("//")) {
        let slashes = if scheme == "file" { "///" } else { "//" };
        return Err(BadValue::new(format_args!("`{raw_scheme}` is not followed by `://`"))
            .help(format_args!("start the URL with `{scheme}:{slashes}`, or a directory of that name with `./`")));
    }
    if starts_with_server_address(input) {
        let suggestion = if schemes.contains(&"kafka") { "kafka" } else { "hdfs" };
        return Err(BadValue::new("the path starts with a host and a port, but has no scheme").help(format_args!(
            "start it with `{suggestion}://` for a server, or with `./` for a directory of that name"
        )));
    }
    if rest.starts_with(":/") {
        return Err(unknown_scheme_error(raw_scheme, schemes));
    }
    Ok(None)
}

/// Validates the scheme of a location whose `${...}` references are not expanded yet.
pub(crate) fn validate_unexpanded_location(input: &str, schemes: &[&str]) -> Result<(), BadValue> {
    let scheme_has_reference = input.split("://").next().is_some_and(|scheme| scheme.contains("${"));
    if !scheme_has_reference {
        split_scheme(input.trim(), schemes)?;
    }
    Ok(())
}

/// Returns whether `input` has a `host:port`, alone or in a comma-separated list, before its first slash.
fn starts_with_server_address(input: &str) -> bool {
    let first_component = input.split(['/', '\\', '?']).next().unwrap_or(input);
    first_component.split(',').any(|address| matches!(net::parse_server_address(address.trim()), Ok((_, Some(_)))))
}

fn validate_characters(input: &str) -> Result<(), BadValue> {
    if input.is_empty() {
        Err(BadValue::new("the path is empty").help("give a path or a URL"))
    } else if input.contains(char::is_control) {
        Err(BadValue::new("the path has a control character, such as a tab or a line break").help(
            r#"a backslash in quotes starts an escape: write `C:/tmp`, or `r"C:\tmp"` in Rust and `'C:\tmp'` in TOML"#,
        ))
    } else if input.starts_with(['"', '\'', '“']) {
        Err(BadValue::new("the path starts with a quotation mark")
            .help("remove the quotes: here they are part of the value"))
    } else if input == "~" || input.starts_with("~/") {
        Err(BadValue::new("`~` is expanded only by a shell").help("write `${HOME}` or the full path"))
    } else {
        Ok(())
    }
}

/// Returns the part of `after_scheme` before its first slash.
pub(super) fn extract_authority(after_scheme: &str) -> &str {
    after_scheme.split_once('/').map_or(after_scheme, |(authority, _)| authority)
}

/// Returns whether `after_scheme` starts with `user:password@`. The password may contain `/` and `@`.
pub(super) fn has_user_info(after_scheme: &str) -> bool {
    let authority = extract_authority(after_scheme);
    let is_address_list = || authority.split(',').all(|address| net::parse_host_and_port(address).is_ok());
    authority.contains('@') || (after_scheme.contains('@') && authority.contains(':') && !is_address_list())
}

fn has_credentials(scheme: &str, after_scheme: &str) -> bool {
    match scheme {
        "file" => false,
        // `user:12/ab@host` also parses as `host:port/path`. That reading is valid on HDFS, but not for these schemes.
        "s3" | "obs" | "kafka" => {
            has_user_info(after_scheme) || (extract_authority(after_scheme).contains(':') && after_scheme.contains('@'))
        }
        _ => has_user_info(after_scheme),
    }
}

/// Parses the part of a URL after `file://`. Like Flink, it does not decode percent escapes.
pub(super) fn parse_file_url_path(after_scheme: &str) -> Result<PathBuf, BadValue> {
    let path = after_scheme.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(after_scheme);
    let without_leading_slash = path.strip_prefix('/').unwrap_or(path);
    if is_windows_path(without_leading_slash) {
        Ok(without_leading_slash.into())
    } else if path.starts_with('/') {
        Ok(path.into())
    } else {
        Err(BadValue::new("a `file:` URL needs three slashes before its path")
            .help(format_args!("write `file:///{path}`, or a plain path")))
    }
}

fn unknown_scheme_error(scheme: &str, schemes: &[&str]) -> BadValue {
    let prefixes: Vec<String> = schemes.iter().map(|scheme| format!("{scheme}://")).collect();
    let allowed = format_choices(&prefixes);
    let help = match find_closest_match(scheme, schemes.iter().copied()) {
        Some(suggestion) => format!("did you mean `{suggestion}://`? Use a plain path, or {allowed}"),
        None => format!("use a plain path, or {allowed}"),
    };
    BadValue::new(format_args!("unknown scheme `{scheme}://`")).help(help)
}

/// Creates the error for a URL of `scheme` that contains credentials. The message does not include the URL.
pub(crate) fn credentials_in_url_error(scheme: &str) -> BadValue {
    let settings = match scheme {
        "obs" => "`obs.ak` and `obs.sk`",
        "s3" => "`s3.access_key` and `s3.secret_key`",
        "hdfs" => "`hdfs.user`",
        "kafka" => "`kafka.client.sasl.username` and `kafka.client.sasl.password`",
        _ => "the store's settings, such as `obs.ak` and `obs.sk`",
    };
    BadValue::new("the URL contains credentials, which would appear in logs").help(format_args!(
        "remove everything up to the `@`; credentials belong in {settings}, as `${{VARIABLE}}` references or in a \
         `--config` file"
    ))
}

/// Creates the error for a path that has a `..` component.
pub(crate) fn parent_component_error() -> BadValue {
    BadValue::new("the path contains `..`").help("write the directory's path without `..`")
}
