//! The settings of a job that runs in several processes.

use std::time::Duration;

use checkpoint_core::{ClusterConfig, Launch};

use crate::support::{
    TestDirectory, assert_contains_all, create_resolver, expect_error, launch_with_profile, resolve_settings,
};

/// A secret of exactly the minimum length.
const SECRET: &str = "sixteen-letters!";

fn launch_without_secret(hosts: &str, process_index: usize) -> Launch {
    launch_with_profile("local").flag("cluster.hosts", hosts).flag("cluster.index", &process_index.to_string())
}

fn launch_with_secret(hosts: &str, process_index: usize) -> Launch {
    launch_without_secret(hosts, process_index).variable("STREAM_JOB_CLUSTER_SECRET", SECRET)
}

fn generate_hosts(host_count: usize) -> String {
    (1..=host_count).map(|port| format!("a:{port}")).collect::<Vec<_>>().join(",")
}

#[track_caller]
fn resolve_cluster(launch: &Launch) -> Option<ClusterConfig> {
    resolve_settings(&create_resolver(), launch).cluster
}

#[track_caller]
fn assert_rejected(launch: &Launch, expected_fragments: &[&str]) {
    assert_contains_all(&expect_error::<()>(&create_resolver(), launch), expected_fragments);
}

#[test]
fn requires_index_and_secret_with_several_hosts() {
    assert_rejected(
        &launch_with_profile("local").flag("cluster.hosts", r#"["a:1", "[::1]:2"]"#),
        &["`cluster.index` is not set", "`cluster.secret` is not set", "openssl rand -hex 32"],
    );
    assert_rejected(&launch_with_secret("a:1,b:1", 2), &["use an index from 0 to 1"]);

    let cluster = resolve_cluster(&launch_with_secret("[0:0::1]:02, Node-B:1", 1)).unwrap();
    assert_eq!(cluster.hosts, ["[::1]:2", "node-b:1"]);
    assert_eq!(cluster.process_index, 1);
    assert_eq!(cluster.secret.expose(), SECRET);
    assert_eq!(cluster.timeout, Duration::from_secs(10));
}

#[test]
fn treats_one_host_as_single_process() {
    assert_eq!(resolve_cluster(&launch_without_secret("a:1", 0)), None);
    assert_rejected(&launch_without_secret("a:1", 1), &["use an index from 0 to 0"]);
}

#[test]
fn rejects_duplicate_malformed_or_too_many_hosts() {
    for duplicates in ["a:1,a:1", "a:1,A:01", "[::1]:1,[0::1]:1"] {
        assert_rejected(&launch_with_secret(duplicates, 0), &["is listed twice"]);
    }
    assert_rejected(&launch_with_secret("a:1,::1:2", 0), &["an IPv6 address in brackets"]);
    assert_eq!(resolve_cluster(&launch_with_secret(&generate_hosts(256), 255)).unwrap().hosts.len(), 256);
    assert_rejected(&launch_with_secret(&generate_hosts(257), 0), &["lists 257 processes", "at most 256"]);
}

#[test]
fn limits_total_worker_count_to_key_group_count() {
    let launch = launch_with_secret(&generate_hosts(128), 0);
    assert_eq!(resolve_settings(&create_resolver(), &launch.clone().flag("workers", "512")).worker_count, 512);
    assert_rejected(&launch.flag("workers", "513"), &["more than the 65536", "--workers", "use at most 512"]);
}

#[test]
fn rejects_short_or_literal_secret() {
    let launch = launch_without_secret("a:1,b:1", 0);
    let short_secret = &SECRET[1..];

    let with_short_secret = launch.clone().variable("STREAM_JOB_CLUSTER_SECRET", short_secret);
    let message = expect_error::<()>(&create_resolver(), &with_short_secret);
    assert_contains_all(&message, &["fewer than 16 characters", "openssl rand -hex 32"]);
    assert!(!message.contains(short_secret));

    let message = expect_error::<()>(&create_resolver(), &launch.clone().flag("cluster.secret", SECRET));
    assert_contains_all(&message, &["no flag takes a secret"]);
    assert!(!message.contains(short_secret));

    assert_eq!(create_resolver().set("cluster.secret", SECRET).verify().len(), 1);

    let directory = TestDirectory::new();
    let reference = format!("${{file:{}}}", directory.write_file("secret", format!("{SECRET}\n")));
    let cluster = resolve_settings(&create_resolver().set("cluster.secret", reference), &launch).cluster.unwrap();
    assert_eq!(cluster.secret.expose(), SECRET);
}

#[test]
fn requires_timeout_of_at_least_500_millis() {
    let launch = launch_with_secret("a:1,b:1", 0);
    let cluster = resolve_cluster(&launch.clone().flag("cluster.timeout", "500ms")).unwrap();
    assert_eq!(cluster.timeout, Duration::from_millis(500));
    assert_rejected(&launch.flag("cluster.timeout", "499ms"), &["use at least `500ms`"]);
}

#[test]
fn inherits_only_loopback_cluster_under_local_profile() {
    let launch = launch_with_profile("local").variable("STREAM_JOB_CLUSTER_SECRET", SECRET);
    let resolve_with_hosts =
        |hosts: &str| resolve_settings(&create_resolver().set("cluster.hosts", hosts).set("cluster.index", 0), &launch);
    assert!(resolve_with_hosts("localhost:1,[::1]:2").cluster.is_some());

    let settings = resolve_with_hosts("localhost:1,b:1");
    assert_eq!(settings.cluster, None);
    assert_contains_all(&settings.warnings.concat(), &["does not inherit `cluster.hosts`"]);
    assert!(!settings.warnings.concat().contains("cluster.timeout"));
}
