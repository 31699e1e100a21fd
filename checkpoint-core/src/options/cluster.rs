//! Validators for the `cluster.*` settings.

use std::collections::BTreeSet;
use std::net::Ipv6Addr;

use crate::deserialize::{Node, deserialize_node};
use crate::value::{BadValue, net};

/// Limits the number of connections, since every process connects to every other.
const MAX_HOST_COUNT: usize = 256;
/// A recorded handshake allows offline brute-force attacks on the secret.
const MIN_SECRET_CHARS: usize = 16;

/// Validates `cluster.hosts` and returns the normalized addresses, separated by commas.
///
/// Normalization exposes duplicates, and lets the processes compare their lists as strings.
pub(super) fn validate_hosts(input: &str) -> Result<String, BadValue> {
    let (addresses, _) = deserialize_node::<Vec<String>>(&Node::Raw(input.trim().to_owned()));
    let addresses = addresses?;
    if addresses.is_empty() {
        return Err(BadValue::new("the list is empty").help("give one address for each process, or omit the setting"));
    }
    if addresses.len() > MAX_HOST_COUNT {
        return Err(BadValue::new(format_args!("the value lists {} processes", addresses.len()))
            .help(format_args!("use at most {MAX_HOST_COUNT}, each with more `workers`")));
    }
    if let Some(address) = addresses.iter().find(|address| address.trim().contains(char::is_whitespace)) {
        return Err(BadValue::new(format_args!("`{address}` is not one address")).help("put commas between addresses"));
    }
    let normalized = addresses.iter().map(|address| normalize_address(address)).collect::<Result<Vec<_>, _>>()?;
    let mut distinct = BTreeSet::new();
    for address in &normalized {
        if !distinct.insert(address) {
            let error = BadValue::new(format_args!("`{address}` is listed twice"));
            return Err(error.help("give each process its own address"));
        }
    }
    Ok(normalized.join(","))
}

fn normalize_address(address: &str) -> Result<String, BadValue> {
    let (host, Some(port)) = net::parse_server_address(address)? else {
        let error = BadValue::new(format_args!("`{address}` has no port"));
        return Err(error.help(format_args!("write it like `{address}:7000`")));
    };
    Ok(match host.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        Ok(ip) => format!("[{ip}]:{port}"),
        Err(_) => format!("{}:{port}", host.to_ascii_lowercase()),
    })
}

/// Validates `cluster.secret` and returns it unchanged.
pub(super) fn validate_secret(secret: &str) -> Result<String, BadValue> {
    if secret.chars().count() < MIN_SECRET_CHARS {
        return Err(BadValue::new(format_args!("the secret has fewer than {MIN_SECRET_CHARS} characters"))
            .help("generate one with `openssl rand -hex 32`, and give it to every process"));
    }
    Ok(secret.to_owned())
}
