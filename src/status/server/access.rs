//! Decides which clients may request the paths that expose settings, file paths and errors.

use std::net::IpAddr;

/// The IP addresses of the two ends of a connection.
#[derive(Clone, Copy)]
pub(super) struct ConnectionAddresses {
    pub(super) peer: IpAddr,
    pub(super) local: IpAddr,
}

pub(super) struct AccessPolicy {
    /// The `host:port` from `status.listen`.
    pub(super) listen_address: String,
    /// The setting `status.public`, which lets every client request every path.
    pub(super) is_public: bool,
}

impl AccessPolicy {
    /// Checks a request for the normalized `path` whose `Host` header is `host`. The error is the message for the client.
    pub(super) fn check_access(
        &self,
        addresses: ConnectionAddresses,
        host: Option<&str>,
        path: &str,
    ) -> Result<(), &'static str> {
        // An IPv6 socket reports the addresses of an IPv4 connection as IPv4-mapped addresses.
        let peer_address = addresses.peer.to_canonical();
        let local_address = addresses.local.to_canonical();
        if self.is_public || is_unrestricted_path(path) {
            Ok(())
        } else if !peer_address.is_loopback() && peer_address != local_address {
            Err("other machines may request only /healthz, /readyz, /metrics and /jobs/overview, because the other \
                 paths show settings and may quote records; use a tunnel such as `kubectl port-forward`, or set \
                 `status.public = true`")
        } else if host.is_some_and(|host| !self.is_local_host(host, local_address)) {
            Err("the Host header must be `localhost` or this server's address; use one of those in the URL, or set \
                 `status.public = true`")
        } else {
            Ok(())
        }
    }

    /// Returns whether the `Host` header `host` names this machine, which prevents DNS rebinding. The port is ignored,
    /// because a tunnel may change it.
    fn is_local_host(&self, host: &str, local_address: IpAddr) -> bool {
        let hostname = extract_hostname(host);
        hostname.eq_ignore_ascii_case("localhost")
            || hostname.eq_ignore_ascii_case(extract_hostname(&self.listen_address))
            || hostname.parse::<IpAddr>().is_ok_and(|address| address.is_loopback() || address == local_address)
    }
}

/// Returns whether every client may request `path`, because its response contains no file path, error or record.
fn is_unrestricted_path(path: &str) -> bool {
    matches!(
        path.split('/').skip(1).collect::<Vec<_>>()[..],
        ["healthz" | "readyz" | "metrics"] | ["jobs", "overview"] | ["jobs", _, "checkpoints", "config"]
    )
}

/// Removes the port, and the brackets of an IPv6 address, from `authority`.
fn extract_hostname(authority: &str) -> &str {
    let host_and_port = authority.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    host_and_port.map_or(authority, |(host, _)| host).trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::server::middleware::normalize_path;

    const UNRESTRICTED_PATHS: [&str; 5] =
        ["/healthz", "/readyz/", "/metrics", "/v1/jobs/overview", "/jobs/1/checkpoints/config"];
    const RESTRICTED_PATHS: [&str; 6] =
        ["/", "/page.js", "/status.json", "/metrics/../status.json", "/jobs/1/checkpoints", "/v1/jobs/1/checkpoints/"];

    fn list_all_paths() -> Vec<&'static str> {
        [&UNRESTRICTED_PATHS[..], &RESTRICTED_PATHS].concat()
    }

    /// Returns the paths that `peer` may request from a server that listens on all addresses of the machine 192.0.2.1.
    fn list_allowed_paths(is_public: bool, peer: &str, host: &str) -> Vec<&'static str> {
        let policy = AccessPolicy { listen_address: "0.0.0.0:8081".to_owned(), is_public };
        let addresses = ConnectionAddresses { peer: peer.parse().unwrap(), local: "192.0.2.1".parse().unwrap() };
        let mut paths = list_all_paths();
        paths.retain(|path| policy.check_access(addresses, Some(host), &normalize_path(path)).is_ok());
        paths
    }

    #[test]
    fn restricts_remote_peers_unless_public() {
        for peer in ["192.0.2.2", "::ffff:192.0.2.2", "2001:db8::1"] {
            assert_eq!(list_allowed_paths(false, peer, "localhost"), UNRESTRICTED_PATHS, "{peer}");
            assert_eq!(list_allowed_paths(true, peer, "jobs.example.com"), list_all_paths(), "{peer}");
        }
    }

    #[test]
    fn allows_local_peers_all_paths_only_with_local_host_header() {
        for peer in ["127.0.0.1", "::1", "::ffff:127.0.0.1", "192.0.2.1"] {
            for host in ["localhost:9000", "192.0.2.1:8081", "0.0.0.0:8081", "[::1]"] {
                assert_eq!(list_allowed_paths(false, peer, host), list_all_paths(), "{peer} {host}");
            }
            assert_eq!(list_allowed_paths(false, peer, "example.com:8081"), UNRESTRICTED_PATHS, "{peer}");
        }
    }

    #[test]
    fn fuzz_host_headers() {
        let policy = AccessPolicy { listen_address: "127.0.0.1:8081".to_owned(), is_public: false };
        crate::fuzz::check_parser(&["[::1]:8081", "localhost"], |bytes| {
            policy.is_local_host(&String::from_utf8_lossy(bytes), IpAddr::from([127, 0, 0, 1]))
        });
    }
}
