//! A store in a bucket of S3, or of OBS through its S3-compatible API.

mod bucket;
mod credentials;
mod endpoint;
mod errors;
mod listing;
mod transport;
mod upload;

use std::io::{self, Read};
use std::sync::Arc;

use checkpoint_core::{ObsConfig, S3Config};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::multipart::MultipartStore;
use object_store::path::Path as ObjectKey;
use object_store::{GetOptions, GetRange, GetResult, ObjectStore};

use self::bucket::Bucket;
use self::credentials::Credentials;
use self::endpoint::Endpoint;
use self::errors::classify_client_error;
use self::listing::ListedObject;
use super::remote::{ByteStream, MAX_CONCURRENT_REQUEST_COUNT, RequestError, RequestResult, ResumingReader};
use super::{ObjectMeta, Store, names};
use crate::error::{Context, Error, ErrorKind, Result};

/// S3's limit on the number of keys in one bulk delete.
const MAX_BULK_DELETE_KEY_COUNT: usize = 1000;

/// A [`Store`] of the objects whose keys start with `root_prefix` and a slash.
pub(super) struct S3Store {
    bucket: Arc<Bucket>,
    root_prefix: String,
}

impl S3Store {
    pub(super) fn for_s3(bucket: &str, root_prefix: &str, config: &S3Config) -> Result<Self> {
        transport::install_tls_provider();
        let endpoint = Endpoint::for_s3(bucket, config)?;
        let credentials = Credentials::for_s3(config, &endpoint.region)?;
        Self::new(endpoint, credentials, root_prefix)
    }

    pub(super) fn for_obs(bucket: &str, root_prefix: &str, config: &ObsConfig) -> Result<Self> {
        transport::install_tls_provider();
        Self::new(Endpoint::for_obs(bucket, config)?, Credentials::for_obs(config)?, root_prefix)
    }

    fn new(endpoint: Endpoint, credentials: Credentials, root_prefix: &str) -> Result<Self> {
        Ok(Self { bucket: Arc::new(Bucket::new(endpoint, credentials)?), root_prefix: root_prefix.to_owned() })
    }

    fn to_key(&self, name: &str) -> Result<ObjectKey> {
        ObjectKey::parse(names::join(&self.root_prefix, name))
            .map_err(|error| Error::from_source(ErrorKind::Settings, error))
    }

    /// Returns the key prefix of the files in `directory`. Its trailing slash stops `orders` from matching `orders2`.
    fn to_key_prefix(&self, directory: &str) -> String {
        let path = names::join(&self.root_prefix, directory);
        if path.is_empty() { path } else { path + "/" }
    }

    /// Blocks until `request` completes. An error is prefixed with "cannot", `verb` and the URL of `name`.
    fn run_request<T>(&self, verb: &str, name: &str, request: impl Future<Output = RequestResult<T>>) -> Result<T> {
        self.bucket.client.wait_for_request(request).context(|| self.describe_operation(verb, name))
    }

    fn describe_operation(&self, verb: &str, name: &str) -> String {
        format!("cannot {verb} {}", self.display_url(name))
    }

    fn start_download(&self, name: &str, offset: u64) -> Result<Box<dyn Read + Send>> {
        let Bucket { s3, client, .. } = &*self.bucket;
        let key = self.to_key(name)?;
        if key.as_ref().is_empty() {
            return Err(client.convert_error(RequestError::NotFound));
        }
        let request = self.bucket.send_with_retries(0, || s3.get_opts(&key, build_get_options(offset, None)));
        let response = match client.block_on(request) {
            Ok(response) => response,
            Err(RequestError::OffsetOutOfRange) => return Ok(Box::new(io::empty())),
            Err(error) => return Err(client.convert_error(error)),
        };
        let etag = response.meta.e_tag.clone();
        let bucket = Arc::clone(&self.bucket);
        let open_stream = move |offset| {
            let bucket = Arc::clone(&bucket);
            let key = key.clone();
            let options = build_get_options(offset, etag.clone());
            async move { bucket.s3.get_opts(&key, options).await.map(into_byte_stream).map_err(classify_client_error) }
                .boxed()
        };
        let stream = Some(into_byte_stream(response));
        Ok(Box::new(ResumingReader::new(client, self.display_url(name), offset, stream, Box::new(open_stream))))
    }

    fn delete_objects(&self, names: &[String]) -> Result<()> {
        let keys = names.iter().map(|name| self.to_key(name)).collect::<Result<Vec<ObjectKey>>>()?;
        let batch_size = if self.bucket.endpoint.is_obs() { 1 } else { MAX_BULK_DELETE_KEY_COUNT };
        let requests = stream::iter(keys.chunks(batch_size))
            .map(Ok)
            .try_for_each_concurrent(MAX_CONCURRENT_REQUEST_COUNT, |batch| self.delete_batch(batch));
        self.bucket.client.wait_for_request(requests)
    }

    async fn delete_batch(&self, keys: &[ObjectKey]) -> RequestResult<()> {
        let create_request = || {
            let key_stream = stream::iter(keys.to_vec()).map(Ok).boxed();
            self.bucket.s3.delete_stream(key_stream).try_collect::<Vec<ObjectKey>>()
        };
        match self.bucket.send_with_retries(0, create_request).await {
            Ok(_) | Err(RequestError::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn abort_multipart_uploads(&self, directory: &str) -> RequestResult<()> {
        let bucket = &self.bucket;
        for upload in bucket.list_multipart_uploads(&self.to_key_prefix(directory)).await? {
            let Ok(key) = ObjectKey::parse(&upload.key) else { continue };
            match bucket.send_with_retries(0, || bucket.s3.abort_multipart(&key, &upload.upload_id)).await {
                // The upload was completed or aborted after it was listed.
                Err(RequestError::NotFound | RequestError::Permanent(_)) => {}
                result => result?,
            }
        }
        Ok(())
    }
}

impl Store for S3Store {
    fn put_from(&self, name: &str, content: &mut dyn Read) -> Result<()> {
        self.to_key(name)
            .and_then(|key| self.bucket.upload_object(&key, content))
            .context(|| self.describe_operation("write", name))
    }

    fn open(&self, name: &str, offset: u64) -> Result<Box<dyn Read + Send>> {
        self.start_download(name, offset).context(|| self.describe_operation("read", name))
    }

    fn head(&self, name: &str) -> Result<Option<ObjectMeta>> {
        // A HEAD response has no body, so unlike a listing it cannot distinguish a missing bucket from a missing key.
        let key = names::join(&self.root_prefix, name);
        let first_object = self.run_request("read", name, self.bucket.find_first_object(&key))?;
        Ok(first_object.filter(|object| object.key == key).map(|object| to_object_meta(name, &object)))
    }

    fn list(&self, directory: &str) -> Result<Vec<ObjectMeta>> {
        let objects =
            self.run_request("list", directory, self.bucket.list_objects(&self.to_key_prefix(directory), ""))?;
        let root_prefix = self.to_key_prefix("");
        let mut files = Vec::with_capacity(objects.len());
        for object in objects.iter().filter(|object| !is_directory_marker(object)) {
            let is_valid_path = ObjectKey::parse(&object.key).is_ok_and(|key| key.as_ref() == object.key);
            let Some(name) = object.key.strip_prefix(&root_prefix).filter(|_| is_valid_path) else {
                let message = format!("the key {:?} is not a valid file path; rename or remove the object", object.key);
                return Err(Error::input(message).context(self.describe_operation("list", directory)));
            };
            files.push(to_object_meta(name, object));
        }
        files.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        Ok(files)
    }

    fn list_names_after(&self, directory: &str, start_after: &str) -> Result<Vec<String>> {
        let root_prefix = self.to_key_prefix("");
        let prefix = self.to_key_prefix(directory);
        let start_key = if start_after.is_empty() { String::new() } else { format!("{root_prefix}{start_after}") };
        let objects = self.run_request("list", directory, self.bucket.list_objects(&prefix, &start_key))?;
        let names = objects.iter().filter_map(|object| object.key.strip_prefix(&root_prefix));
        Ok(names.filter(|name| *name > start_after && !name.ends_with('/')).map(str::to_owned).collect())
    }

    fn delete(&self, names: &[String]) -> Result<()> {
        self.delete_objects(names).context(|| self.describe_operation("delete files in", ""))
    }

    fn can_rename(&self) -> bool {
        false
    }

    fn rename(&self, from: &str, _to: &str) -> Result<()> {
        Err(Error::settings("object stores do not support renames").context(self.describe_operation("move", from)))
    }

    fn abort_incomplete_uploads(&self, directory: &str) -> Result<()> {
        let client = &self.bucket.client;
        let Err(request_error) = client.block_on(self.abort_multipart_uploads(directory)) else { return Ok(()) };
        let is_rejected = matches!(request_error, RequestError::Rejected(_));
        let error =
            client.convert_error(request_error).context(self.describe_operation("abort old uploads in", directory));
        if !is_rejected {
            return Err(error);
        }
        // Many policies omit this permission, and a lifecycle rule can abort the uploads instead.
        tracing::warn!(path = %self.display_url(directory), %error, "{error}");
        Ok(())
    }

    fn display_url(&self, name: &str) -> String {
        let Endpoint { service, bucket, .. } = &*self.bucket.endpoint;
        format!("{}://{}", service.scheme, names::join(bucket, &names::join(&self.root_prefix, name)))
    }

    fn request_count(&self) -> u64 {
        self.bucket.client.request_count()
    }

    fn check_readable(&self) -> Result<()> {
        self.run_request("list", "", self.bucket.find_first_object(&self.to_key_prefix("")))?;
        Ok(())
    }
}

/// Returns whether `object` is an empty object with which a web console or Hadoop represents a directory.
fn is_directory_marker(object: &ListedObject) -> bool {
    object.size == 0 && ["/", "_$folder$"].iter().any(|suffix| object.key.ends_with(suffix))
}

fn to_object_meta(name: &str, object: &ListedObject) -> ObjectMeta {
    ObjectMeta { name: name.to_owned(), size: object.size, modified: object.last_modified.into(), identity: None }
}

/// Requests an object from `offset`, provided that it still has the given `etag`.
fn build_get_options(offset: u64, etag: Option<String>) -> GetOptions {
    // A range that starts at 0 is unsatisfiable for an empty object.
    let range = (offset > 0).then_some(GetRange::Offset(offset));
    GetOptions { range, if_match: etag, ..Default::default() }
}

fn into_byte_stream(response: GetResult) -> ByteStream {
    response.into_stream().map_err(classify_client_error).boxed()
}
