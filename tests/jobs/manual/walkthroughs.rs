//! Runs the shell blocks of the README and of the tutorial in order, in one shell per page.

use std::process::Command;

use super::page::{Page, get_repository_root};
use crate::support::{JobProcess, ProcessOutput, Sandbox, get_environment};

/// A shell function that stubs Cargo. It uses the prebuilt example `$JOB`, whose tests run in this test binary.
const CARGO_STUB: &str = r#"
cargo() {
    case $1 in
    new) mkdir "$2" ;;
    add | test) ;;
    build) mkdir -p target/release && ln -sf "$JOB" target/release/ ;;
    run)
        mkdir -p target/release/examples && ln -sf "$JOB" target/release/examples/
        while (($#)) && [[ $1 != -- ]]; do shift; done
        CARGO=cargo CARGO_MANIFEST_DIR=$PWD "$JOB" "${@:2}"
        ;;
    *) return 1 ;;
    esac
}
"#;

/// Runs `prelude` and then the `sh` blocks of `page`, and compares their stdout with the page's `text output` blocks.
fn run_walkthrough(
    page: &Page,
    example: &str,
    prelude: &str,
    variables: impl Iterator<Item = (String, String)>,
) -> ProcessOutput {
    let mut script =
        format!("set -eo pipefail\ntrap 'kill $(jobs -p) 2> /dev/null || :' EXIT\n{CARGO_STUB}{prelude}\n");
    let mut expected_stdout = String::new();
    for (index, block) in page.blocks.iter().enumerate().filter(|(_, block)| block.info_string == "sh") {
        let output_block = page.blocks.get(index + 1).filter(|next_block| next_block.info_string == "text output");
        expected_stdout.extend(output_block.map(|output_block| &*output_block.code));
        let redirection = if output_block.is_some() { "" } else { ">&2" };
        script += &format!("{{\n{}}} {redirection}\n", block.code);
    }
    assert!(!expected_stdout.is_empty(), "{} has no `text output` block", page.path);

    let sandbox = Sandbox::new();
    let job_command = sandbox.build_command(example, &[]);
    let mut shell = Command::new("bash");
    shell.args(["-c", &script]).current_dir(sandbox.path("")).env_clear();
    shell.envs(get_environment(&job_command)).env_remove("STREAM_JOB_PROFILE");
    shell.envs(variables).env("JOB", job_command.get_program()).env("CHECKOUT", get_repository_root());
    let output = JobProcess::spawn(shell).wait().assert_exit(0, &[]);
    assert_eq!(output.stdout, expected_stdout, "{}", output.log);
    output
}

#[test]
fn readme_walkthrough_resumes_after_kill() {
    // `sleep` waits for published output instead, because a loaded machine may not checkpoint within a fixed time.
    let prelude = r#"
        ln -s "$CHECKOUT/examples" examples
        scripts/test() { :; }
        sleep() { until compgen -G 'counts/*.csv' > /dev/null; do kill -0 $!; command sleep 0.05; done; }"#;
    let output = run_walkthrough(&Page::read("README.md"), "word_count", prelude, std::iter::empty());
    output.assert_exit(0, &["checkpoint,1", "resumed from checkpoint"]);
}

#[test]
#[cfg(all(feature = "kafka", feature = "s3"))]
#[ignore = "needs scripts/services"]
fn tutorial_walkthrough_runs_on_kafka_and_s3() {
    // Without `AWS_ENDPOINT_URL`, the job would connect to Amazon S3.
    for name in ["TEST_KAFKA", "TEST_S3", "AWS_ENDPOINT_URL"] {
        assert!(std::env::var_os(name).is_some(), "{name} is not set: run this under scripts/services");
    }
    let variables = std::env::vars().filter(|(name, _)| name.starts_with("TEST_") || name.starts_with("AWS_"));
    run_walkthrough(&Page::read(super::TUTORIAL_PATH), "clicks", r#"ln -s "$CHECKOUT" stream-job"#, variables);
}
