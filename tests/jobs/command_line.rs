//! Tests the command line that every job has.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{JobProcess, Sandbox, list_files};

/// Runs the job `configured`, asserts that it succeeds, and returns its standard output.
fn capture_stdout(sandbox: &Sandbox, arguments: &[&str]) -> String {
    sandbox.run_job("configured", arguments).assert_exit(0, &[]).stdout
}

fn resolve_settings(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    serde_json::from_str(&capture_stdout(sandbox, arguments)).unwrap()
}

#[test]
fn prints_help_and_version_without_valid_settings() {
    let sandbox = Sandbox::new();
    let help = capture_stdout(&sandbox, &["--profile", "prod", "--help"]);
    for fragment in [
        "configured: Copies lines.",
        "Usage: configured ",
        "--input <LOCATION>",
        "The lines to copy.",
        "STREAM_JOB_TOKEN",
        "--rocksdb.log-size <SIZE>",
        "\n  reset ",
    ] {
        assert!(help.contains(fragment), "`{fragment}` is not in:\n{help}");
    }
    let reset_help = capture_stdout(&sandbox, &["--profile", "prod", "reset", "--help"]);
    assert!(reset_help.contains("--delete"), "{reset_help}");
    assert_eq!(capture_stdout(&sandbox, &["help", "reset"]), reset_help);
    assert!(capture_stdout(&sandbox, &["--version"]).starts_with(concat!("configured ", env!("CARGO_PKG_VERSION"))));
    assert!(list_files(&sandbox.path("")).is_empty());
}

#[test]
fn completes_commands_and_flags_in_bash() {
    let sandbox = Sandbox::new();
    sandbox.append_file("completions.bash", capture_stdout(&sandbox, &["--profile", "prod", "completions", "bash"]));
    // Calls the completion function as bash does when the cursor is at the end of the last argument.
    let script = r#"source completions.bash
        COMP_WORDS=(configured "$@") COMP_CWORD=$#
        _configured configured "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}""#;
    let cases: [(&[&str], &str); 5] = [
        (&["sav"], "savepoint"),
        (&["--inp"], "--input"),
        (&["reset", "--del"], "--delete"),
        (&["check", "--rocksdb.mem"], "--rocksdb.memory"),
        (&["config", "--format", "f"], "flink"),
    ];
    for (arguments, expected) in cases {
        let mut bash = Command::new("bash");
        bash.args(["-c", script, "bash"]).args(arguments).current_dir(sandbox.path(""));
        assert_eq!(JobProcess::spawn(bash).wait().assert_exit(0, &[]).stdout.trim_end(), expected);
    }
}

#[test]
fn prints_each_setting_with_its_origin() {
    let sandbox = Sandbox::new();
    let arguments = ["--min-pause=2 s", "--incremental", "config", "--format", "json", "--s3.instance-role", "no"];
    let settings = resolve_settings(&sandbox, &arguments);
    assert_eq!(settings["min_pause"], json!({"value": "2s", "origin": "flag (--min-pause)"}));
    assert_eq!(settings["input"], json!({"value": "laptop-lines.txt", "origin": "profile (local.toml:2)"}));
    assert_eq!(settings["status.listen"]["origin"], "environment (STREAM_JOB_STATUS_LISTEN)");
    assert_eq!(settings["keep"], json!({"value": "3", "origin": "default"}));
    assert_eq!(settings["incremental"]["value"], "true");
    assert_eq!(settings["s3.instance_role"]["value"], "false");
    let table = capture_stdout(&sandbox, &["config"]);
    assert!(table.lines().any(|line| line.split_whitespace().eq(["backend", "fs", "default"])), "{table}");
    assert!(list_files(&sandbox.path("")).is_empty());
}

#[test]
fn resolves_open_ended_flags_and_alternative_spellings() {
    let sandbox = Sandbox::new();
    let arguments = ["--kafka.client.acks", "-1", "--Min_Pause", "1s", "--input", "state", "config", "--format=JSON"];
    let settings = resolve_settings(&sandbox, &arguments);
    assert_eq!(settings["kafka.client.acks"], json!({"value": "-1", "origin": "flag (--kafka.client.acks)"}));
    assert_eq!(settings["min_pause"]["value"], "1s");
    assert_eq!(settings["input"]["value"], "state");
}

#[test]
fn prints_template_that_is_valid_config_file() {
    let sandbox = Sandbox::new();
    let template = capture_stdout(&sandbox, &["config", "--template"]);
    sandbox.append_file("job.toml", template.replace("#input = \"<LOCATION>\"", "input = \"filled-in\""));
    assert!(capture_stdout(&sandbox, &["config", "--config", "job.toml"]).contains("filled-in"));
}

#[test]
fn exits_with_code_2_and_writes_nothing_on_invalid_usage() {
    let sandbox = Sandbox::new();
    sandbox.append_file("site.toml", "[local]\n\nintervall = '3s'");
    let cases: [(&[&str], &str); 14] = [
        (&["confg"], "did you mean `config`?"),
        (&["--folow"], "did you mean `--follow`?"),
        (&["--inptu", "x"], "did you mean `input`?"),
        (&["--interval", "3x"], "invalid `interval`: unknown unit `x` in a duration\n  --> --interval"),
        (&["--interval", "--follow"], "`--interval` needs a value"),
        (&["--keep", "1", "config", "--keep", "2"], "`keep` is given twice"),
        (&["--follow=no"], "takes no value"),
        (&["--delete"], "the syntax is `JOB reset [--delete] [--format FORMAT]`"),
        (&["--fresh", "reset"], "`reset` does not take `--fresh`"),
        (&["reset", "everything"], "too many arguments"),
        (&["config", "--format", "jsno"], "did you mean `json`?"),
        (&["--config", "site.toml"], "site.toml:3\n  help: did you mean `interval`?"),
        (
            &["--fresh", "--profile", "prod", "--input", "x", "--path", "/nowhere"],
            "`--fresh` is for the profile `local`",
        ),
        (&["--path", r"C:\tmp\new dir"], "this machine is not Windows"),
    ];
    for (arguments, expected_message) in cases {
        assert_eq!(sandbox.run_job("configured", arguments).assert_exit(2, &[expected_message]).stdout, "");
    }
    assert_eq!(list_files(&sandbox.path("")).len(), 1);
}

#[test]
fn omits_secrets_from_usage_errors_in_both_log_formats() {
    let sandbox = Sandbox::new();
    let cases: [&[&str]; 9] = [
        &["hidden"],
        &["--token", "hidden", "config"],
        &["--token", "-hidden", "config"],
        &["--token", "a", "--token", "hidden", "config"],
        &["--token hidden"],
        &["--follow=hidden"],
        &["config", "--format", "hidden"],
        &["config", "--kafka.client.sasl.password", "hidden"],
        &["config", "--kafka.client.ssl.key.pem", "-----BEGIN PRIVATE KEY-----\nhidden"],
    ];
    for log_format in ["text", "json"] {
        for arguments in cases {
            let mut command = sandbox.build_command("configured", arguments);
            command.env("RUST_LOG_FORMAT", log_format);
            let output = JobProcess::spawn(command).wait().assert_exit(2, &[]);
            assert!(output.stdout.is_empty() && !output.log.contains("hidden"), "{arguments:?}: {output:?}");
        }
    }
}
