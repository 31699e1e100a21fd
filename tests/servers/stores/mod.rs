//! The S3, OBS and HDFS stores.

#[macro_use]
#[path = "../../../src/store/tests/conformance.rs"]
mod conformance;
mod credentials;
mod errors;
mod faults;
mod jobs;

use checkpoint_core::{S3Config, StoreConfig};
use conformance::{StoreFixture, list_names};
use stream_job::__private::{Store, open};
use stream_job::ErrorKind;

use crate::support::obs::{BUCKET, MockObsServer, REGION};
use crate::support::{build_minio_config, generate_unique_location};

/// Creates a fixture with an empty location below the URL that `scripts/services` sets in `url_variable`.
fn create_fixture(url_variable: &str) -> StoreFixture {
    StoreFixture { location: generate_unique_location(url_variable), config: build_minio_config() }
}

/// Starts a mock OBS server, and creates a fixture for the prefix `jobs` in its bucket.
fn create_mock_obs_fixture() -> (StoreFixture, MockObsServer) {
    let server = MockObsServer::start();
    let fixture =
        StoreFixture { location: format!("obs://{BUCKET}/jobs").parse().unwrap(), config: server.build_store_config() };
    (fixture, server)
}

/// Lists and deletes more files than fit in one page. All three server types return 1,000 entries per page.
fn check_pagination(store: &dyn Store) {
    let file_names: Vec<String> = (0..1003).map(|index| format!("many/文件 {index:04}")).collect();
    std::thread::scope(|scope| {
        for chunk in file_names.chunks(251) {
            scope.spawn(move || {
                for name in chunk {
                    store.put(name, b"").unwrap();
                }
            });
        }
    });
    assert_eq!(list_names(store, ""), file_names);
    store.delete(&file_names[1..]).unwrap();
    assert_eq!(list_names(store, ""), file_names[..1]);
}

mod s3 {
    use super::*;

    conformance_tests!((create_fixture("TEST_S3"), ()));

    #[test]
    fn lists_and_deletes_multiple_pages() {
        check_pagination(&*create_fixture("TEST_S3").open_store());
    }

    #[test]
    fn preserves_names_through_obs_url() {
        conformance::preserves_special_characters_in_names(&create_fixture("TEST_OBS"));
    }
}

mod hdfs {
    use super::*;

    conformance_tests!((create_fixture("TEST_HDFS"), ()));

    #[test]
    fn hides_and_deletes_temporary_file_of_interrupted_write() {
        let store = create_fixture("TEST_HDFS").open_store();
        store.put("a/.stream-job-0123456789abcdef.tmp", b"incomplete").unwrap();
        store.put("b/.user.tmp", b"complete").unwrap();
        assert_eq!(list_names(&*store, ""), ["b/.user.tmp"]);
        store.abort_incomplete_uploads("").unwrap();
        assert_eq!(store.head("a/.stream-job-0123456789abcdef.tmp").unwrap(), None);
        assert_eq!(list_names(&*store, ""), ["b/.user.tmp"]);
    }

    #[test]
    fn lists_and_deletes_multiple_pages() {
        check_pagination(&*create_fixture("TEST_HDFS").open_store());
    }
}

mod obs {
    use super::*;

    conformance_tests!(create_mock_obs_fixture());

    #[test]
    fn lists_and_deletes_multiple_pages() {
        let (fixture, _server) = create_mock_obs_fixture();
        check_pagination(&*fixture.open_store());
    }

    #[test]
    fn paginates_s3_url_without_continuation_token() {
        let server = MockObsServer::start();
        for index in 0..2001 {
            server.lock_state().bucket.insert_object(&format!("jobs/{index}"), Vec::new());
        }
        server.lock_state().allows_path_style = true;
        let obs_config = server.build_store_config().obs;
        let s3 = S3Config {
            endpoint: Some(server.ip_endpoint()),
            region: Some(REGION.into()),
            access_key: obs_config.access_key,
            secret_key: obs_config.secret_key,
            ..Default::default()
        };
        let fixture = StoreFixture {
            location: format!("s3://{BUCKET}/jobs").parse().unwrap(),
            config: StoreConfig { s3, ..Default::default() },
        };
        assert_eq!(fixture.open_store().list("").unwrap().len(), 2001);
    }

    #[test]
    fn accepts_endpoint_that_includes_bucket_name() {
        let (mut fixture, server) = create_mock_obs_fixture();
        fixture.config.obs.endpoint = Some(server.endpoint().replace("//", &format!("//{BUCKET}.")));
        fixture.open_store().put("file", b"x").unwrap();
        assert_eq!(server.lock_state().bucket.list_keys(), ["jobs/file"]);
    }

    #[test]
    fn skips_directory_placeholders_and_reports_invalid_keys() {
        let (fixture, server) = create_mock_obs_fixture();
        for key in ["jobs/", "jobs/a/", "jobs/a_$folder$", "jobs/a/empty"] {
            server.lock_state().bucket.insert_object(key, Vec::new());
        }
        assert_eq!(list_names(&*fixture.open_store(), ""), ["a/empty"]);
        server.lock_state().bucket.insert_object("jobs/a//b", b"x".into());
        let error = fixture.open_store().list("").unwrap_err();
        assert!(error.to_string().contains(r#"the key "jobs/a//b" is not a valid file path"#), "{error}");
    }
}
