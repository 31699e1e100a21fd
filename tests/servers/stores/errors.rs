//! The errors of a store that is misconfigured or unreachable.

use std::net::TcpListener;

use checkpoint_core::Secret;
use stream_job::Result;

use super::{ErrorKind, StoreFixture, create_fixture, create_mock_obs_fixture, open};
use crate::support::get_service_variable;
use crate::support::obs::{ACCESS_KEY, SECRET_KEY};

const INVALID_CREDENTIAL: &str = "WRONGMARKERKEY";

/// Asserts that `result` is an error of `expected_kind` whose message contains `fragment` and no credential.
#[track_caller]
fn assert_error<T>(result: Result<T>, expected_kind: ErrorKind, fragment: &str) {
    let error = result.err().expect("expected an error");
    let message = error.to_string();
    assert!(message.contains(fragment), "{message}");
    assert!(![INVALID_CREDENTIAL, ACCESS_KEY, SECRET_KEY].iter().any(|secret| message.contains(secret)), "{message}");
    assert_eq!(error.kind(), expected_kind, "{message}");
}

/// Asserts that every operation fails with a settings error, so none reports an empty listing or a missing file.
#[track_caller]
fn assert_all_operations_rejected(fixture: &StoreFixture, fragment: &str) {
    let store = fixture.open_store();
    let results = [
        store.check_readable(),
        store.list("").map(drop),
        store.head("a").map(drop),
        store.get("a").map(drop),
        store.put("a", b"x"),
        store.delete(&["a".into()]),
    ];
    for result in results {
        assert_error(result.clone(), ErrorKind::Settings, fragment);
        assert_error(result, ErrorKind::Settings, &fixture.location.to_string());
    }
}

/// Asserts that the startup check fails for an S3 client and for an HDFS client that connect to the local `port`.
fn assert_startup_check_fails(port: u16, fragment: &str) {
    let mut s3 = create_fixture("TEST_S3");
    s3.config.s3.endpoint = Some(format!("http://127.0.0.1:{port}"));
    let hdfs =
        StoreFixture { location: format!("hdfs://127.0.0.1:{port}/jobs").parse().unwrap(), config: Default::default() };
    std::thread::scope(|scope| {
        for fixture in [s3, hdfs] {
            scope.spawn(move || {
                let store = fixture.open_store();
                assert_error(store.check_readable(), ErrorKind::Io, fragment);
                // The timeouts that apply after a first successful response would allow three times as many requests.
                assert!(store.request_count() <= 10, "{} requests", store.request_count());
            });
        }
    });
}

#[test]
fn reports_invalid_credentials() {
    let mut fixture = create_fixture("TEST_S3");
    fixture.config.s3.secret_key = Some(Secret::new(INVALID_CREDENTIAL));
    assert_all_operations_rejected(&fixture, "`s3.secret_key` does not belong to `s3.access_key`");
    fixture.config.s3.access_key = Some(Secret::new(INVALID_CREDENTIAL));
    assert_all_operations_rejected(&fixture, "does not know the key in `s3.access_key`");
    let (mut fixture, _server) = create_mock_obs_fixture();
    fixture.config.obs.secret_key = Some(Secret::new(INVALID_CREDENTIAL));
    assert_all_operations_rejected(&fixture, "`obs.sk` does not belong to `obs.ak`");
}

#[test]
fn rejects_missing_or_multiline_secret_key_before_any_request() {
    let (mut fixture, server) = create_mock_obs_fixture();
    fixture.config.obs.secret_key = Some(Secret::new(format!("{SECRET_KEY}\n")));
    assert_error(open(&fixture.location, &fixture.config), ErrorKind::Settings, "`obs.sk` has a line break");
    fixture.config.obs.secret_key = None;
    assert_error(open(&fixture.location, &fixture.config), ErrorKind::Settings, "`obs.sk` is not set");
    assert_eq!(server.lock_state().requests, []);
}

#[test]
fn reports_missing_bucket() {
    let fixture = StoreFixture { location: "s3://absent/jobs".parse().unwrap(), ..create_fixture("TEST_S3") };
    assert_all_operations_rejected(&fixture, "no such bucket as `absent`");
}

#[test]
fn reports_path_style_request_to_obs() {
    let (mut fixture, server) = create_mock_obs_fixture();
    fixture.config.obs.endpoint = Some(server.ip_endpoint());
    assert_all_operations_rejected(&fixture, "requires the bucket in the host name");
}

#[test]
fn reports_tls_connection_to_plaintext_server() {
    let mut fixture = create_fixture("TEST_S3");
    fixture.config.s3.endpoint = Some(get_service_variable("AWS_ENDPOINT_URL").replace("http://", ""));
    assert_all_operations_rejected(&fixture, "start `s3.endpoint` with http://");
}

#[test]
fn reports_read_only_credentials() {
    let (fixture, server) = create_mock_obs_fixture();
    server.lock_state().faults.deny_access_if = Some(|request| request.method != "GET");
    fixture.open_store().check_readable().unwrap();
    assert_error(fixture.open_store().check_writable(), ErrorKind::Io, "no permission");
}

#[test]
fn accesses_hdfs_as_configured_user() {
    let mut fixture = create_fixture("TEST_HDFS");
    fixture.config.hdfs_user = Some("owner".into());
    fixture.open_store().put("file", b"x").unwrap();
    fixture.config.hdfs_user = Some("visitor".into());
    assert_eq!(fixture.open_store().get("file").unwrap(), b"x");
    let put_result = fixture.open_store().put("other", b"x");
    assert_error(put_result, ErrorKind::Settings, "no permission: Permission denied: user=visitor");
    assert_error(fixture.open_store().delete(&["file".into()]), ErrorKind::Settings, "no permission");
}

#[test]
fn reports_connection_refused() {
    // The socket is bound but does not listen, so no other process can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    assert_startup_check_fails(socket.local_addr().unwrap().port(), "is unreachable: Connection refused");
}

#[test]
fn reports_timeout_of_unresponsive_server() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_startup_check_fails(listener.local_addr().unwrap().port(), "timed out after 8 s");
}
