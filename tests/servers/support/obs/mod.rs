//! A mock OBS server on the loopback interface. It verifies signatures, rejects path-style requests and injects faults.

mod bucket;
pub mod http;

use std::io::BufReader;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

use bucket::Bucket;
use checkpoint_core::{ObsConfig, Secret, StoreConfig};
use http::{Request, Response};

pub const BUCKET: &str = "my-bucket";
pub const ACCESS_KEY: &str = "MOCKOBSACCESSKEY";
pub const SECRET_KEY: &str = "a/b+c=d@e#f";
pub const REGION: &str = "test-north-1";

/// The faults to inject. A test may change them while the server runs.
#[derive(Default, Clone)]
pub struct Faults {
    /// The delay before every response.
    pub response_delay: Duration,
    /// Whether every request fails with status 503.
    pub is_unavailable: bool,
    /// With `Some(n)`, every nth request fails with status 503.
    pub fail_every_nth_request: Option<usize>,
    /// Requests with a body of at least this size block until this field is reset.
    pub block_uploads_from_bytes: Option<usize>,
    /// The server closes the connection after sending this many bytes of an object.
    pub truncate_downloads_at_bytes: Option<usize>,
    /// Selects the requests that fail with `AccessDenied`.
    pub deny_access_if: Option<fn(&Request) -> bool>,
}

/// An entry of the request log.
#[derive(Debug, PartialEq)]
pub struct LoggedRequest {
    pub method: String,
    pub key: String,
    pub body_bytes: usize,
}

#[derive(Default)]
pub struct ServerState {
    pub bucket: Bucket,
    pub faults: Faults,
    /// Whether the bucket name is taken from the path, where `s3://` clients put it, instead of from the host name.
    pub allows_path_style: bool,
    /// All requests received so far.
    pub requests: Vec<LoggedRequest>,
}

/// A running server. Dropping it stops its threads.
pub struct MockObsServer {
    state: Arc<Mutex<ServerState>>,
    port: u16,
}

impl MockObsServer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { state: Arc::default(), port: listener.local_addr().unwrap().port() };
        let state = Arc::downgrade(&server.state);
        thread::spawn(move || {
            for connection in listener.incoming().flatten().take_while(|_| state.strong_count() > 0) {
                let state = state.clone();
                thread::spawn(move || handle_connection(&connection, &state));
            }
        });
        server
    }

    pub fn lock_state(&self) -> MutexGuard<'_, ServerState> {
        self.state.lock().unwrap()
    }

    /// The value for `obs.endpoint`. Its host name allows virtual-hosted-style requests.
    pub fn endpoint(&self) -> String {
        format!("http://obs.{REGION}.cloud.localhost:{}", self.port)
    }

    /// An endpoint with an IP address, which forces a client to send path-style requests.
    pub fn ip_endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Builds a client configuration with this server's endpoint and valid credentials.
    pub fn build_store_config(&self) -> StoreConfig {
        let obs = ObsConfig {
            endpoint: Some(self.endpoint()),
            access_key: Some(Secret::new(ACCESS_KEY)),
            secret_key: Some(Secret::new(SECRET_KEY)),
            token: None,
        };
        StoreConfig { obs, ..Default::default() }
    }
}

impl Drop for MockObsServer {
    fn drop(&mut self) {
        // Releases the shared state, then unblocks the accept loop, which exits once the state has no strong reference.
        self.state = Arc::default();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// Serves requests until the connection closes or the server is dropped.
fn handle_connection(mut connection: &TcpStream, state: &Weak<Mutex<ServerState>>) -> Option<()> {
    let get_faults = || Some(state.upgrade()?.lock().unwrap().faults.clone());
    let mut reader = BufReader::new(connection);
    loop {
        let mut request = Request::read_from(&mut reader)?;
        let mut bucket_name =
            request.header("host").split_once(&format!(".obs.{REGION}.")).map(|(subdomain, _)| subdomain.to_owned());
        let has_valid_signature =
            request.get_authorization_field("Signature") == request.compute_signature(SECRET_KEY, REGION);
        if state.upgrade()?.lock().unwrap().allows_path_style {
            let (first_component, key) = request.key.split_once('/').unwrap_or((&request.key, ""));
            bucket_name = Some(first_component.to_owned());
            request.key = key.to_owned();
        }
        let request_number = {
            let state = state.upgrade()?;
            let requests = &mut state.lock().unwrap().requests;
            let body_bytes = request.body.len();
            requests.push(LoggedRequest { method: request.method.clone(), key: request.key.clone(), body_bytes });
            requests.len()
        };
        thread::sleep(get_faults()?.response_delay);
        while get_faults()?.block_uploads_from_bytes.is_some_and(|min_bytes| request.body.len() >= min_bytes) {
            thread::sleep(Duration::from_millis(10));
        }
        let faults = get_faults()?;
        let is_download = request.method == "GET" && !request.key.is_empty();
        let max_body_bytes = faults.truncate_downloads_at_bytes.filter(|_| is_download).unwrap_or(usize::MAX);
        let rejection = find_rejection(&request, bucket_name.as_deref(), has_valid_signature, &faults, request_number);
        let response = match rejection {
            Some(rejection) => rejection,
            None => state.upgrade()?.lock().unwrap().bucket.handle_request(request),
        };
        response.write_to(&mut connection, max_body_bytes).ok()?;
        if response.body.len() > max_body_bytes {
            return connection.shutdown(Shutdown::Both).ok();
        }
    }
}

/// Returns the error response for a request that is invalid or is hit by an injected fault.
fn find_rejection(
    request: &Request,
    bucket_name: Option<&str>,
    has_valid_signature: bool,
    faults: &Faults,
    request_number: usize,
) -> Option<Response> {
    let is_nth_request = faults.fail_every_nth_request.is_some_and(|period| request_number.is_multiple_of(period));
    let (status, error_code) = if faults.is_unavailable || is_nth_request {
        (503, "ServiceUnavailable")
    } else if bucket_name.is_none() {
        (403, "VirtualHostDomainRequired")
    } else if request.get_authorization_field("Credential").split('/').next() != Some(ACCESS_KEY) {
        (403, "InvalidAccessKeyId")
    } else if !has_valid_signature {
        (403, "SignatureDoesNotMatch")
    } else if bucket_name != Some(BUCKET) {
        (404, "NoSuchBucket")
    } else if faults.deny_access_if.is_some_and(|is_denied| is_denied(request)) {
        (403, "AccessDenied")
    } else {
        return None;
    };
    // Real servers also echo the access key in error messages, so clients must mask it.
    Some(Response::from_error(status, error_code, &format!("rejected request from {ACCESS_KEY}")))
}
