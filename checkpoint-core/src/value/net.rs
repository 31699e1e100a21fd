//! Validates hosts, ports and bucket names.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::bad_value::BadValue;

/// Parses `host`, `host:port` or `[ipv6]:port` into the host and the port.
pub(crate) fn parse_host_and_port(address: &str) -> Result<(&str, Option<u16>), BadValue> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, Some(port)),
        _ => (address, None),
    };
    if !is_valid_host(host) {
        let message =
            if host.is_empty() { "the host is missing".to_owned() } else { format!("`{host}` is not a host") };
        return Err(BadValue::new(message)
            .help("use a name of letters, digits, `-` and `.`, an IPv4 address, or an IPv6 address in brackets"));
    }
    let port = port.map(|port| port.parse().map_err(|_| invalid_port_error(port))).transpose()?;
    Ok((host, port))
}

/// Parses an address to connect to. Unlike a listen address, it cannot have port 0.
pub(crate) fn parse_server_address(address: &str) -> Result<(&str, Option<u16>), BadValue> {
    match parse_host_and_port(address)? {
        (_, Some(0)) => Err(invalid_port_error("0")),
        host_and_port => Ok(host_and_port),
    }
}

fn invalid_port_error(port: &str) -> BadValue {
    BadValue::new(format_args!("`{port}` is not a port")).help("use a number from 1 to 65535")
}

fn is_valid_host(host: &str) -> bool {
    if let Some(ipv6) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return ipv6.parse::<Ipv6Addr>().is_ok();
    }
    if host.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return host.parse::<Ipv4Addr>().is_ok();
    }
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    let mut labels = host.strip_suffix('.').unwrap_or(host).split('.');
    labels.all(|label| has_valid_label_boundaries(label) && label.bytes().all(is_allowed))
}

/// Returns whether a DNS label is not empty and neither starts nor ends with `-`.
fn has_valid_label_boundaries(label: &str) -> bool {
    !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
}

/// Returns whether any of the comma-separated `addresses` is not a loopback address.
pub(crate) fn has_remote_host(addresses: &str) -> bool {
    addresses.split(',').any(|address| !is_loopback(address.trim()))
}

/// Returns whether the host of `address`, which is `host` or `host:port`, is `localhost` or a loopback IP address.
pub fn is_loopback(address: &str) -> bool {
    let Ok((host, _)) = parse_host_and_port(address) else {
        return false;
    };
    host.rsplit('.').next().is_some_and(|last_label| last_label.eq_ignore_ascii_case("localhost"))
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// Validates `name` against the bucket naming rules that S3 and OBS share.
pub(crate) fn validate_bucket_name(name: &str) -> Result<(), BadValue> {
    if name.is_empty() {
        return Err(BadValue::new("the URL has no bucket name").help("put the bucket name directly after `://`"));
    }
    if name.contains(':') {
        return Err(BadValue::new("a bucket name cannot have a port")
            .help("start the URL with the bucket name, and set the server in `s3.endpoint` or `obs.endpoint`"));
    }
    let Some(rule) = find_violated_bucket_rule(name) else {
        return Ok(());
    };
    let mut help = format!("a bucket name {rule}");
    let suggestion = name.to_ascii_lowercase().replace('_', "-");
    if find_violated_bucket_rule(&suggestion).is_none() {
        help += &format!("; did you mean `{suggestion}`?");
    }
    Err(BadValue::new(format_args!("`{name}` is not a bucket name")).help(help))
}

/// Returns the first rule that `name` violates, phrased to follow "a bucket name".
fn find_violated_bucket_rule(name: &str) -> Option<&'static str> {
    if !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.')) {
        Some("has only lower-case letters, digits, `-` and `.`")
    } else if !(3..=63).contains(&name.len()) {
        Some("has 3 to 63 characters")
    } else if !name.split('.').all(has_valid_label_boundaries) {
        Some("starts and ends with a letter or digit, also around each `.`")
    } else if name.parse::<Ipv4Addr>().is_ok() {
        Some("is not an IP address; set the server in `s3.endpoint` or `obs.endpoint`")
    } else {
        None
    }
}
