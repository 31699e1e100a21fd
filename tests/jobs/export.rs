//! The commands `config --format flink` and `config --format dli`.

use crate::support::Sandbox;

#[test]
fn exports_flink_config_for_flags_and_flink_version() {
    let sandbox = Sandbox::new();
    let export_config = |extra_arguments: &[&str]| {
        let arguments = [&["config", "--format", "flink", "--keep", "7"], extra_arguments].concat();
        sandbox.run_job("word_count", &arguments).assert_exit(0, &[]).stdout
    };
    assert!(export_config(&[]).contains("\nexecution.checkpointing.num-retained: 7\n"));
    let legacy_config = export_config(&["--flink-version", "1.15"]);
    assert!(legacy_config.contains("\nstate.checkpoints.num-retained: 7\n"), "{legacy_config}");
    let checkpoint_directory = sandbox.path("").canonicalize().unwrap().join(".checkpoints");
    let expected_line = format!("\nstate.checkpoints.dir: file://{}\n", checkpoint_directory.display());
    assert!(legacy_config.contains(&expected_line), "{legacy_config}");
    assert!(!checkpoint_directory.exists());
}

#[test]
fn reports_reason_for_unsupported_export() {
    let sandbox = Sandbox::new();
    let run_config = |flags: &[&str]| sandbox.run_job("word_count", &[&["config"], flags].concat());
    run_config(&["--format", "flink", "--flink-version", "1.9"]).assert_exit(2, &["no export for Flink `1.9`"]);
    run_config(&["--flink-version", "1.20"]).assert_exit(2, &["add `--format flink`"]);
    run_config(&["--format", "dli"]).assert_exit(2, &["DLI keeps checkpoints on OBS"]);
}
