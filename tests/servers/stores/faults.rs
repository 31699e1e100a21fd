//! The object store client under injected server faults.

use std::io::Read;
use std::thread;
use std::time::Instant;

use super::conformance::{self, FailingReader, generate_bytes};
use super::create_mock_obs_fixture;
use crate::job_support::wait_until;

#[test]
fn retries_and_counts_every_request() {
    let (fixture, server) = create_mock_obs_fixture();
    server.lock_state().faults.fail_every_nth_request = Some(3);
    conformance::round_trips_large_file(&fixture);
    let store = fixture.open_store();
    let previous_request_count = server.lock_state().requests.len();
    store.delete(&conformance::list_names(&*store, "")).unwrap();
    assert_eq!(store.list("").unwrap(), []);
    assert_eq!(store.request_count() as usize, server.lock_state().requests.len() - previous_request_count);
}

#[test]
fn resumes_interrupted_download() {
    let (fixture, server) = create_mock_obs_fixture();
    let content = generate_bytes(1_000_000);
    server.lock_state().bucket.insert_object("jobs/file", content.clone());
    server.lock_state().faults.truncate_downloads_at_bytes = Some(300_000);
    assert!(fixture.open_store().get("file").unwrap() == content);
    assert!(server.lock_state().requests.len() >= 4);
}

#[test]
fn fails_download_if_object_is_replaced() {
    let (fixture, server) = create_mock_obs_fixture();
    server.lock_state().bucket.insert_object("jobs/file", vec![1; 1000]);
    server.lock_state().faults.truncate_downloads_at_bytes = Some(500);
    let mut reader = fixture.open_store().open("file", 0).unwrap();
    server.lock_state().bucket.insert_object("jobs/file", vec![2; 1000]);
    let error = reader.read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), "cannot read obs://my-bucket/jobs/file: it was replaced while it was being read");
}

#[test]
fn uploads_four_parts_concurrently() {
    let (fixture, server) = create_mock_obs_fixture();
    server.lock_state().faults.block_uploads_from_bytes = Some(1 << 20);
    let uploader = thread::spawn(move || fixture.open_store().put("large", &generate_bytes(41 << 20)));
    let count_parts = || server.lock_state().requests.iter().filter(|request| request.method == "PUT").count();
    let started_at = Instant::now();
    wait_until("four parts are in flight", || {
        assert!(started_at.elapsed().as_secs() < 60, "only {} parts are in flight", count_parts());
        count_parts() >= 4
    });
    assert_eq!(count_parts(), 4);
    server.lock_state().faults.block_uploads_from_bytes = None;
    uploader.join().unwrap().unwrap();
    assert_eq!(count_parts(), 6);
}

#[test]
fn aborts_failed_multipart_upload() {
    let (fixture, server) = create_mock_obs_fixture();
    fixture.open_store().put_from("large", &mut generate_bytes(9 << 20).chain(FailingReader)).unwrap_err();
    server.lock_state().faults.deny_access_if = Some(|request| request.parameter("partNumber") == "2");
    fixture.open_store().put("large", &generate_bytes(9 << 20)).unwrap_err();
    let state = server.lock_state();
    assert_eq!(state.requests.iter().filter(|request| request.method == "POST").count(), 2);
    assert_eq!(state.bucket.list_incomplete_uploads(), [""; 0]);
    assert_eq!(state.bucket.list_keys(), [""; 0]);
}

#[test]
fn aborts_incomplete_uploads_only_under_given_prefix() {
    let (fixture, server) = create_mock_obs_fixture();
    for key in std::iter::repeat_n("jobs/orders/file", 1001).chain(["jobs/orders2/file"]) {
        server.lock_state().bucket.initiate_upload(key);
    }
    server.lock_state().faults.deny_access_if = Some(|request| request.query.contains_key("uploads"));
    fixture.open_store().abort_incomplete_uploads("orders").expect("the permission to list uploads should be optional");
    server.lock_state().faults.deny_access_if = None;
    fixture.open_store().abort_incomplete_uploads("orders").unwrap();
    assert_eq!(server.lock_state().bucket.list_incomplete_uploads(), ["jobs/orders2/file"]);
}
