//! Helpers for the servers that `scripts/services` starts, and a mock OBS server.

pub mod obs;

use checkpoint_core::{ObsConfig, S3Config, Secret, StorageLocation, StoreConfig};

/// Reads an environment variable that `scripts/services` sets.
pub fn get_service_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this test inside scripts/services"))
}

/// Returns a location with a random name below the URL in `url_variable`: `TEST_S3`, `TEST_OBS` or `TEST_HDFS`.
pub fn generate_unique_location(url_variable: &str) -> StorageLocation {
    get_service_variable(url_variable).parse::<StorageLocation>().unwrap().join(&format!("{:016x}", fastrand::u64(..)))
}

/// Builds a configuration that points both the S3 client and the OBS client at the MinIO of `scripts/services`.
pub fn build_minio_config() -> StoreConfig {
    let endpoint = Some(get_service_variable("AWS_ENDPOINT_URL"));
    let access_key = Some(Secret::new(get_service_variable("AWS_ACCESS_KEY_ID")));
    let secret_key = Some(Secret::new(get_service_variable("AWS_SECRET_ACCESS_KEY")));
    let obs = ObsConfig {
        endpoint: endpoint.clone(),
        access_key: access_key.clone(),
        secret_key: secret_key.clone(),
        token: None,
    };
    let s3 = S3Config { endpoint, access_key, secret_key, ..Default::default() };
    StoreConfig { obs, s3, hdfs_user: None }
}
