//! Input at a limit is accepted, and input beyond it is rejected.

use std::collections::BTreeMap;

use checkpoint_core::{Launch, RestartStrategy};
use checkpoint_macros::JobConfig;
use serde::de::IgnoredAny;

use crate::support::{TestDirectory, assert_contains_all, create_resolver, expect_error, launch_with_profile};

/// Accepts any value under any subkey of `any`.
#[derive(JobConfig)]
#[config(crate = "checkpoint_core")]
struct PermissiveConfig {
    #[config(default)]
    any: BTreeMap<String, IgnoredAny>,
}

fn launch_with_file(directory: &TestDirectory, file_name: &str, contents: &str) -> Launch {
    let flag = if file_name.ends_with(".yaml") { "flink_conf" } else { "config" };
    launch_with_profile("local").flag(flag, &directory.write_file(file_name, contents))
}

#[track_caller]
fn assert_rejected(launch: &Launch, expected_fragments: &[&str]) {
    assert_contains_all(&expect_error::<PermissiveConfig>(&create_resolver(), launch), expected_fragments);
}

/// Asserts that the file `generate_contents(limit)` is accepted, and that `generate_contents(limit + 1)` is rejected.
#[track_caller]
fn assert_limit(
    file_name: &str,
    limit: usize,
    generate_contents: impl Fn(usize) -> String,
    expected_fragments: &[&str],
) {
    let directory = TestDirectory::new();
    let at_limit = launch_with_file(&directory, file_name, &generate_contents(limit));
    if let Err(errors) = create_resolver().resolve::<PermissiveConfig>(&at_limit) {
        panic!("{errors}");
    }
    let beyond_limit = launch_with_file(&directory, file_name, &generate_contents(limit + 1));
    assert_rejected(&beyond_limit, &[expected_fragments, &[file_name]].concat());
}

fn generate_nested_lists(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn limits_file_size() {
    assert_limit("large.toml", 1 << 20, |byte_count| "#".repeat(byte_count), &["larger than 1 MiB"]);
}

#[test]
fn limits_key_count_of_file() {
    let generate_keys = |key_count: usize| (0..key_count).map(|index| format!("any.{index}: 1\n")).collect();
    assert_limit("many.properties", 10_000, generate_keys, &["has 10001 keys", "at most 10000"]);
    #[cfg(feature = "flink-files")]
    assert_limit("flink-conf.yaml", 10_000, generate_keys, &["has 10001 keys"]);
}

#[test]
fn limits_nesting_depth_and_key_length() {
    let expected = ["nested too deeply", ":2", "at most 32 levels"];
    assert_limit("lists.toml", 32, |depth| format!("\nany.a = {}", generate_nested_lists(depth - 2)), &expected);
    assert_limit("keys.toml", 32, |depth| format!("\nany{} = 1", ".a".repeat(depth - 1)), &expected);
    assert_limit("long.toml", 1024, |key_bytes| format!("\nany.{} = 1", "a".repeat(key_bytes - 4)), &expected);
    #[cfg(feature = "flink-files")]
    assert_limit("lists.yaml", 32, |depth| format!("\na: {}", generate_nested_lists(depth - 1)), &expected);
    #[cfg(feature = "flink-files")]
    assert_limit("keys.yaml", 32, |depth| format!("\n{}1{}", "{a: ".repeat(depth), "}".repeat(depth)), &expected);
}

#[test]
fn handles_extreme_nesting_without_stack_overflow() {
    let directory = TestDirectory::new();
    // Within the TOML parser's separate limits on brackets and on dotted keys, but far too deep in combination.
    let combined = format!("{{ {}a = ", "a.".repeat(78)).repeat(78) + "1" + &"}".repeat(78);
    let dotted_key = format!("{{ {}a = 1 }}", "a.".repeat(100_000));
    for value in [generate_nested_lists(100_000), dotted_key, format!("[{combined}]"), combined] {
        let in_file = launch_with_file(&directory, "deep.toml", &format!("any = {value}"));
        assert_rejected(&in_file, &["nested too deeply", "deep.toml:1"]);
        assert_rejected(&launch_with_profile("local").flag("any", &value), &["invalid `any`", "nested too deeply"]);
    }

    let with_deep_flag_name = launch_with_profile("local").flag(&format!("any{}", ".a".repeat(100_000)), "1");
    let (_, config) = create_resolver().resolve::<PermissiveConfig>(&with_deep_flag_name).unwrap();
    assert_eq!(config.any.len(), 1);
    assert!(format!("fixed_delay{}", "(".repeat(100_000)).parse::<RestartStrategy>().is_err());
}

#[test]
fn limits_value_size_after_reference_expansion() {
    let launch = launch_with_profile("local").variable("HALF_MIB", &"x".repeat(1 << 19));
    let at_limit = launch.clone().flag("any.a", &"${HALF_MIB}".repeat(2));
    assert!(create_resolver().resolve::<PermissiveConfig>(&at_limit).is_ok());
    assert_rejected(&launch.flag("any.a", &"${HALF_MIB}".repeat(10_000)), &["invalid `any.a`", "larger than 1 MiB"]);
}

#[test]
fn limits_worker_count_of_process() {
    assert!(create_resolver().resolve::<()>(&launch_with_profile("local").flag("workers", "1024")).is_ok());
    let message = expect_error::<()>(&create_resolver(), &launch_with_profile("local").flag("workers", "1025"));
    assert_contains_all(&message, &["--workers", "1024"]);
}
