//! Profile selection and secret masking at job startup.

use std::fs;
use std::net::TcpListener;

use crate::support::{JobProcess, ProcessOutput, Sandbox, list_files};

/// Starts the fixture job `configured` with no profile selected, unless `variables` or `arguments` select one.
fn start_job(sandbox: &Sandbox, variables: &[(&str, &str)], arguments: &[&str]) -> JobProcess {
    let mut command = sandbox.build_command("configured", arguments);
    command.env_remove("STREAM_JOB_PROFILE").envs(variables.iter().copied());
    JobProcess::spawn(command)
}

fn contains_string(haystack: &[u8], needle: &str) -> bool {
    memchr::memmem::find(haystack, needle.as_bytes()).is_some()
}

#[test]
fn contacts_production_store_only_with_complete_prod_profile() {
    let sandbox = Sandbox::new();
    let store_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    store_listener.set_nonblocking(true).unwrap();
    sandbox.append_file("laptop-lines.txt", "one line\n");
    let store_settings = format!(
        "s3.endpoint = 'http://{}'\ns3.access_key = 'made-up-id'\ns3.secret_key = 'made-up-key'",
        store_listener.local_addr().unwrap()
    );
    sandbox.append_file("site.toml", format!("[default]\npath = 's3://production/jobs'\n{store_settings}"));
    let start_with_config = |arguments: &[&str]| start_job(&sandbox, &[("STREAM_JOB_CONFIG", "site.toml")], arguments);

    start_with_config(&[]).wait().assert_exit(2, &["no profile is chosen", "`local` or `prod`"]);
    start_with_config(&["--profile", "prd"]).wait().assert_exit(2, &["did you mean `prod`?"]);
    let output = start_with_config(&["--profile", "prod"]).wait();
    assert!(!output.assert_exit(2, &["`input` is not set under the profile `prod`"]).log.contains("laptop-lines.txt"));
    assert_eq!(list_files(&sandbox.path("")).len(), 2, "a job with invalid settings wrote a file");

    let cargo_variables = [("STREAM_JOB_CONFIG", "site.toml"), ("CARGO", "cargo"), ("CARGO_MANIFEST_DIR", ".")];
    let output = start_job(&sandbox, &cargo_variables, &[]).wait().assert_exit(0, &["`local` does not inherit `path`"]);
    assert_eq!(output.stdout, "one line\n");
    assert!(sandbox.path(".checkpoints/configured-local").is_dir());
    assert!(store_listener.accept().is_err(), "the production store was contacted");

    if cfg!(feature = "s3") {
        let mut job = start_with_config(&["--profile", "prod", "--input", "laptop-lines.txt"]);
        job.wait_until("the job connects to the store", |_| store_listener.accept().is_ok());
    }
}

#[test]
fn masks_secrets_in_logs_stdout_and_files() {
    let sandbox = Sandbox::new();
    sandbox.append_file("laptop-lines.txt", "one line\n");
    let config_sandbox = Sandbox::new();
    let get_config_path = |name: &str| config_sandbox.path(name).display().to_string();
    config_sandbox.append_file("token", "HIDDEN-1\n");
    config_sandbox.append_file(
        "site.properties",
        format!("token=${{file:{}}}\nobs.sk=HIDDEN-2\nobs.ak HIDDEN-3\nHIDDEN-4", get_config_path("token")),
    );
    config_sandbox.append_file("broken.toml", "obs.sk = HIDDEN-5");
    let flink_config = "s3.secret-key: HIDDEN-6\nsecurity.ssl.password: HIDDEN-7\ns3.access-key=HIDDEN-8";
    config_sandbox.append_file("flink-conf.yaml", flink_config);
    let variables = [
        ("RUST_LOG", "trace"),
        ("RUST_BACKTRACE", "0"),
        ("STREAM_JOB_PROFILE", "local"),
        ("STREAM_JOB_CONFIG", &get_config_path("site.properties")),
        ("STREAM_JOB_FLINK_CONF", &get_config_path("flink-conf.yaml")),
        ("STREAM_JOB_DATABASE", "mysql://app:HIDDEN-9@db/orders"),
        ("STREAM_JOB_KAFKA_CLIENT_SASL_PASSWORD", "HIDDEN-10"),
    ];
    let masked_message = r#"secrets: Some("******") Some("mysql://app:******@db/orders")"#;
    let cases: [(&[&str], i32, &str); 11] = [
        (&["--fail", "plan-error"], 1, masked_message),
        (&["--fail", "plan-panic"], 1, masked_message),
        (&["--fail", "worker-panic"], 1, masked_message),
        (&[], 0, masked_message),
        (&["config"], 0, ""),
        (&["config", "--format", "json"], 0, ""),
        (&["--config", &get_config_path("broken.toml")], 2, "broken.toml:1"),
        (&["--obs.sk", "HIDDEN-11"], 2, "no flag takes a secret"),
        (&["--obs.skk=HIDDEN-12"], 2, "did you mean `obs.sk`?"),
        (&["obs.sk=HIDDEN-13", "HIDDEN-14"], 2, "two dashes"),
        (&["--path", "obs://id:HIDDEN-15@host/x"], 2, "credentials belong in"),
    ];
    for (arguments, expected_code, log_fragment) in cases {
        let ProcessOutput { stdout, log, .. } =
            start_job(&sandbox, &variables, arguments).wait().assert_exit(expected_code, &[log_fragment]);
        assert!(!format!("{stdout}{log}").contains("HIDDEN"), "{arguments:?}:\n{stdout}{log}");
    }
    let written_files = list_files(&sandbox.path(""));
    assert!(written_files.iter().any(|name| name.ends_with("_metadata")));
    for name in written_files {
        assert!(!contains_string(&fs::read(sandbox.path(&name)).unwrap(), "HIDDEN"), "{name}");
        assert!(!name.contains(':'), "the file name {name} is invalid on Windows");
    }
}

#[test]
fn embeds_only_used_profile_entries_in_executable() {
    let executable = fs::read(Sandbox::new().build_command("configured", &[]).get_program()).unwrap();
    assert!(contains_string(&executable, "laptop-lines.txt"));
    assert!(!contains_string(&executable, "HIDDEN-") && !contains_string(&executable, "jdbc.password"));
}

#[test]
fn loads_profiles_from_java_properties_files() {
    let sandbox = Sandbox::new();
    sandbox.append_file("examples/data/words.txt", "to be,three three\n");
    let config_directory = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/java_properties");
    let local_output = sandbox.run_job("java_properties", &["--config", config_directory]);
    assert_eq!(local_output.assert_exit(0, &[]).stdout, "three,1\nthree,2\n");
    assert!(sandbox.path(".checkpoints/fs/java-word-count-local").is_dir());

    let prod_output =
        sandbox.run_job("java_properties", &["config", "--config", config_directory, "--profile", "prod"]);
    if cfg!(feature = "s3") {
        assert!(prod_output.assert_exit(0, &[]).stdout.contains("obs://my-bucket/jobs/checkpoint/fs/java-word-count"));
    } else {
        prod_output.assert_exit(2, &["needs the Cargo feature `s3`", "config.properties:2"]);
    }
}
