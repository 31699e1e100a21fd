//! How a job obtains store credentials, and that it does not leak them.

use std::io::BufReader;
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};

use checkpoint_core::Secret;

use super::jobs::build_word_count_command;
use super::{StoreFixture, create_fixture, create_mock_obs_fixture, list_names};
use crate::job_support::{JobProcess, ProcessOutput, Sandbox};
use crate::support::obs::http::{Request, Response};
use crate::support::obs::{ACCESS_KEY, BUCKET, MockObsServer, REGION, SECRET_KEY};

/// Runs the word count on one line of input, after `configure` has adjusted its sandbox and its command.
fn run_configured_job(fixture: &StoreFixture, configure: impl FnOnce(&Sandbox, &mut Command)) -> ProcessOutput {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "two words\n");
    let mut command = build_word_count_command(&sandbox, fixture, &["--input", "in"]);
    configure(&sandbox, &mut command);
    JobProcess::spawn(command).wait()
}

/// Starts a mock instance metadata service on the loopback interface that serves the credentials of the mock OBS
/// server. Returns its URL and a receiver of the requested paths.
fn start_mock_metadata_service(has_role: bool) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (path_sender, path_receiver) = mpsc::channel();
    let credentials = serde_json::json!({
        "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Token": "made-up",
        "Expiration": "2999-01-01T00:00:00Z"
    });
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let Some(request) = Request::read_from(&mut BufReader::new(&connection)) else { continue };
            let body = if request.key.ends_with("/role") { credentials.to_string() } else { "role".into() };
            path_sender.send(request.key).unwrap();
            let response = Response::new(if has_role { 200 } else { 404 }, body).with_header("Connection", "close");
            response.write_to(&mut connection, usize::MAX).unwrap();
        }
    });
    (url, path_receiver)
}

#[test]
fn signs_with_punctuated_secret_from_environment_or_files() {
    let (obs_fixture, _server) = create_mock_obs_fixture();
    let cases = [
        (obs_fixture, "obs.sk", "OBS_SECRET_ACCESS_KEY"),
        (create_fixture("TEST_S3"), "s3.secret_key", "AWS_SECRET_ACCESS_KEY"),
    ];
    for (fixture, setting, variable) in cases {
        let config_files = [
            None,
            Some(("config.toml", format!("{setting} = \"{SECRET_KEY}\"\n"))),
            Some(("config.properties", format!("{setting}={SECRET_KEY}\r\n"))),
            Some(("config.toml", format!("{setting} = \"${{file:secret}}\"\n"))),
        ];
        for config_file in config_files {
            let output = run_configured_job(&fixture, |sandbox, command| {
                if let Some((file_name, content)) = config_file {
                    sandbox.append_file(file_name, content);
                    sandbox.append_file("secret", format!("{SECRET_KEY}\n"));
                    command.env_remove(variable).args(["--config", file_name]);
                }
            });
            assert!(!output.assert_exit(0, &["finished"]).log.contains(SECRET_KEY));
            let store = fixture.open_store();
            let checkpoint_files = list_names(&*store, "");
            assert!(checkpoint_files.iter().any(|name| name.ends_with("/_metadata")));
            for name in &checkpoint_files {
                assert!(!String::from_utf8_lossy(&store.get(name).unwrap()).contains(SECRET_KEY), "{name}");
            }
            store.delete(&checkpoint_files).unwrap();
        }
    }
}

#[test]
fn exits_without_restart_on_invalid_secret_key() {
    let mut fixture = create_fixture("TEST_S3");
    fixture.config.s3.secret_key = Some(Secret::new("wrong"));
    let output = run_configured_job(&fixture, |_, command| {
        command.env_remove("STREAM_JOB_RESTART");
    });
    output.assert_exit(2, &["`s3.secret_key` does not belong to `s3.access_key`"]);
}

#[test]
fn queries_metadata_service_only_if_instance_role_is_enabled() {
    let server = MockObsServer::start();
    server.lock_state().allows_path_style = true;
    let mut fixture =
        StoreFixture { location: format!("s3://{BUCKET}/jobs").parse().unwrap(), config: Default::default() };
    fixture.config.s3.endpoint = Some(server.ip_endpoint());
    // Returns the job's output and the number of requests to the metadata service.
    let run_job = |has_role: bool, instance_role_setting: &str| {
        let (url, requested_paths) = start_mock_metadata_service(has_role);
        let output = run_configured_job(&fixture, |_, command| {
            command.env("AWS_METADATA_ENDPOINT", &url).env("AWS_REGION", REGION);
            command.env("STREAM_JOB_S3_INSTANCE_ROLE", instance_role_setting);
        });
        (output, requested_paths.try_iter().count())
    };

    let (output, metadata_request_count) = run_job(true, "false");
    output.assert_exit(2, &["`s3.access_key` is not set", "s3.instance_role = true"]);
    assert_eq!(metadata_request_count, 0);
    assert_eq!(server.lock_state().requests.len(), 0);

    let (output, _) = run_job(false, "true");
    output.assert_exit(1, &["cannot get credentials for `s3.instance_role`"]);

    let (output, metadata_request_count) = run_job(true, "true");
    output.assert_exit(0, &["finished"]);
    assert_eq!(metadata_request_count, 3, "expected one request each for the token, the role name and the credentials");
}
