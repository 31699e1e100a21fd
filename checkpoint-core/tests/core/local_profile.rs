//! Profile selection, and the rules that prevent a development run from accessing production resources.

use checkpoint_core::{Input, Launch, StorageLocation};
use checkpoint_macros::JobConfig;

use crate::support::{
    TestDirectory, assert_contains_all, create_resolver, expect_error, launch_with_profile, resolve_settings,
};

#[derive(JobConfig)]
#[config(crate = "checkpoint_core")]
struct InputConfig {
    input: Input,
    #[config(default)]
    extra_inputs: Vec<Input>,
}

/// Simulates `cargo run` without a profile.
fn launch_from_cargo() -> Launch {
    Launch::default().variable("CARGO", "/bin/cargo").variable("CARGO_MANIFEST_DIR", "/src")
}

#[test]
fn assumes_local_profile_only_without_other_profiles_or_remote_locations() {
    let only_local = create_resolver().set_in("local", "keep", 1);
    assert_eq!(resolve_settings(&only_local, &Launch::default()).profile, "local");

    let with_other_profiles = create_resolver().set_in("prod", "path", "/data").set_in("staging", "keep", 1);
    assert_eq!(resolve_settings(&with_other_profiles, &launch_from_cargo()).profile, "local");
    let message = expect_error::<()>(&with_other_profiles, &Launch::default());
    assert_contains_all(&message, &["no profile is chosen", "`local`, `prod` or `staging`"]);

    let message = expect_error::<()>(&create_resolver().set("path", "s3://bucket/x"), &Launch::default());
    assert_contains_all(&message, &["`path` is a remote location"]);

    let launch = Launch::default().flag("input", "words");
    let with_remote_input = launch.clone().flag("extra_inputs", "a,s3://bucket/b");
    let message = expect_error::<InputConfig>(&create_resolver(), &with_remote_input);
    assert_contains_all(&message, &["`extra_inputs` is a remote location"]);

    let with_loopback_kafka = launch.flag("extra_inputs", "['kafka://localhost:9092,127.0.0.2:1,[::1]:2/t']");
    let (_, config) = create_resolver().resolve::<InputConfig>(&with_loopback_kafka).unwrap();
    assert_eq!(config.input, Input::Files(StorageLocation::Local("words".into())));
    assert_eq!(config.extra_inputs.len(), 1);
}

#[test]
fn rejects_unknown_profile() {
    for profile in ["prd", "production"] {
        let message = expect_error::<()>(&create_resolver(), &launch_with_profile(profile));
        assert_contains_all(&message, &["unknown profile", "did you mean `prod`?"]);
    }
    let message = expect_error::<()>(&create_resolver().set_in("default", "keep", 1), &launch_with_profile("default"));
    assert_contains_all(&message, &["unknown profile"]);
}

#[test]
fn drops_inherited_path_consumer_group_and_cluster() {
    let resolver = create_resolver()
        .set("path", "obs://${BUCKET}/jobs")
        .set("obs.sk", "${OBS_SK}")
        .set("cluster.hosts", "a:1,b:1")
        .set_in("default", "kafka.client.group.id", "live")
        .set_in("default", "kafka.for.orders.group.id", "live");
    let settings = resolve_settings(&resolver, &launch_from_cargo());
    assert_eq!(settings.checkpoints.path, StorageLocation::Local(".checkpoints".into()));
    assert_eq!(settings.cluster, None);
    assert_eq!(settings.kafka.resolve_properties("orders"), []);
    assert_contains_all(
        &settings.warnings.concat(),
        &["does not inherit `path`", "does not inherit `kafka.client.group.id`"],
    );

    let with_explicit_path = create_resolver().set_in("local", "path", "s3://bucket/x");
    assert!(resolve_settings(&with_explicit_path, &launch_with_profile("local")).checkpoints.path.is_remote());
}

#[test]
fn rejects_inherited_remote_input() {
    let expected = ["`local` does not inherit", "set `input` under `[local]`"];
    let with_remote_input = create_resolver().set("input", "s3://bucket/x");
    assert_contains_all(&expect_error::<InputConfig>(&with_remote_input, &launch_from_cargo()), &expected);
    assert!(with_remote_input.resolve::<InputConfig>(&launch_from_cargo().flag("input", "words")).is_ok());

    let directory = TestDirectory::new();
    let config_path = directory.write_file("site.toml", "[default]\ninput = 'kafka://k1:9092/orders'");
    let launch = launch_from_cargo().flag("config", &config_path);
    assert_contains_all(&expect_error::<InputConfig>(&create_resolver(), &launch), &expected);
}

#[test]
fn reports_missing_value_that_only_another_profile_sets() {
    let resolver = create_resolver().profiles("job.toml", "[local]\ninput = 'words'\npath = '/tmp/x'\n[prod]");
    assert_contains_all(
        &expect_error::<InputConfig>(&resolver, &launch_with_profile("prod")),
        &["`input` is not set under the profile `prod`", "`path` is not set", "`local` sets it"],
    );
}

#[test]
fn rejects_job_id_that_is_not_valid_directory_name() {
    let launch_with_name = |name: &str| launch_with_profile("local").flag("name", name);
    assert_eq!(resolve_settings(&create_resolver(), &launch_with_name("应用名")).job_id, "应用名-local");
    for name in ["", "..", "a/b", r"a\b", "C:x", "nul", "a.", "a\nb", &"x".repeat(129)] {
        assert_contains_all(&expect_error::<()>(&create_resolver(), &launch_with_name(name)), &["invalid `name`"]);
    }
    let message = expect_error::<()>(&create_resolver().set_in("a:b", "keep", 1), &launch_with_profile("a:b"));
    assert_contains_all(&message, &["is not a valid profile name"]);
}

#[test]
fn drops_inherited_instance_role() {
    let resolver = create_resolver().set("s3.instance_role", true).set("path", "/data");
    let local = resolve_settings(&resolver, &launch_from_cargo());
    assert!(!local.stores.s3.use_instance_role);
    assert_contains_all(&local.warnings.concat(), &["does not inherit `s3.instance_role`"]);
    assert!(resolve_settings(&resolver, &launch_with_profile("prod")).stores.s3.use_instance_role);

    let with_explicit_role = resolver.set_in("local", "s3.instance_role", true);
    assert!(resolve_settings(&with_explicit_role, &launch_from_cargo()).stores.s3.use_instance_role);
    assert_eq!(resolve_settings(&create_resolver(), &launch_from_cargo()).warnings, [] as [&str; 0]);
}

#[test]
fn requires_explicit_profile_for_shared_resource_in_production_file() {
    let directory = TestDirectory::new();
    let resolver = create_resolver();
    for shared_resource in [
        "fs.checkpoint.path=s3://bucket/x",
        "input=kafka://k1:9092/t",
        "extra_inputs=s3://bucket/x",
        "kafka.client.group.id=live",
        "obs.endpoint=b-1.obs.region.example.invalid\nfs.checkpoint.path=/jobs",
    ] {
        let contents = format!("input=words\n{shared_resource}");
        let prod_path = directory.write_file("config.properties", &contents);
        let message = expect_error::<InputConfig>(&resolver, &launch_from_cargo().flag("config", &prod_path));
        assert_contains_all(&message, &["no profile is chosen", "config.properties:2", "`--profile`"]);
        let message = expect_error::<InputConfig>(&resolver, &Launch::default().flag("config", &prod_path));
        assert_contains_all(&message, &["no profile is chosen"]);
        assert!(resolver.resolve::<InputConfig>(&launch_with_profile("local").flag("config", &prod_path)).is_ok());

        let local_path = directory.write_file("localConfig.properties", &contents);
        for config_path in [local_path.as_str(), directory.path()] {
            assert!(resolver.resolve::<InputConfig>(&launch_from_cargo().flag("config", config_path)).is_ok());
        }
    }
    let without_shared_resource = directory.write_file("config.properties", "keep=7");
    let settings = resolve_settings(&resolver, &launch_from_cargo().flag("config", &without_shared_resource));
    assert_eq!(settings.checkpoints.retained_count, 7);
}
