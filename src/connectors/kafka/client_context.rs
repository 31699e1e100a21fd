//! Receives librdkafka's callbacks, and converts its errors to messages with a remedy.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as ErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};

use super::cluster::Cluster;
use crate::error::{Error, Result};

/// The minimum time between two connection warnings of one client.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Fragments of the librdkafka warnings that occur in normal operation.
const EXPECTED_WARNINGS: [&str; 2] = [
    // Every client receives both the consumer and the producer properties.
    "will be ignored by this",
    // Initializing a transactional id waits until its previous transaction is aborted.
    "another concurrent operation on the same transaction",
];

/// Creates a consumer, producer or admin client for `cluster`. The client connects on first use.
pub(super) fn create_client<T>(cluster: &Cluster, config: &ClientConfig) -> Result<T>
where
    T: FromClientConfigAndContext<KafkaClientContext>,
{
    config.create_with_context(KafkaClientContext::new(cluster.clone())).map_err(|error| {
        let name = &cluster.connector_name;
        // `error` can contain a property's value, which may be a secret, so it is not attached as the source.
        let message = match error {
            KafkaError::ClientConfig(_, reason, key, _value) => {
                format!("librdkafka rejects the property `{key}` of `{name}`: {reason}")
            }
            error => format!("librdkafka rejects the properties of `{name}`: {error}"),
        };
        Error::settings(cluster.settings.redact(&message))
    })
}

/// The callbacks of every consumer, producer and admin client.
pub(super) struct KafkaClientContext {
    cluster: Cluster,
    errors: Mutex<ClientErrors>,
    has_lost_connection: AtomicBool,
    has_logged: AtomicBool,
}

/// The errors that librdkafka has reported through callbacks.
#[derive(Default)]
struct ClientErrors {
    /// The code and reason of the last connection error. The call that fails as a result only reports a timeout.
    last_connection_error: Option<(ErrorCode, String)>,
    first_delivery_error: Option<KafkaError>,
    last_warning_at: Option<Instant>,
}

impl KafkaClientContext {
    fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            errors: Mutex::default(),
            has_lost_connection: AtomicBool::new(false),
            has_logged: AtomicBool::new(false),
        }
    }

    fn lock_errors(&self) -> MutexGuard<'_, ClientErrors> {
        self.errors.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether a connection has failed since the previous call.
    pub fn take_connection_lost_flag(&self) -> bool {
        self.has_lost_connection.swap(false, Ordering::Relaxed)
    }

    /// Returns whether librdkafka has logged a line since the previous call.
    pub fn take_logged_flag(&self) -> bool {
        self.has_logged.swap(false, Ordering::Relaxed)
    }

    /// Discards the last connection error. Call it after a broker responds, so that later errors do not cite it.
    pub fn clear_connection_error(&self) {
        self.lock_errors().last_connection_error = None;
    }

    /// Returns the error of the first message whose delivery failed.
    pub fn first_delivery_error(&self) -> Option<KafkaError> {
        self.lock_errors().first_delivery_error.clone()
    }

    /// Converts the `error` of a request for `resource`, such as "topic orders", and redacts secrets.
    ///
    /// The kind is `Settings` if only a change of settings or permissions can fix the error, and `Io` otherwise.
    pub fn convert_error(&self, resource: &str, error: &KafkaError) -> Error {
        let settings = &self.cluster.settings;
        let converted = self.classify_error(resource, error).map_message(|message| settings.redact(message));
        let source_output = format!("{error} {error:?}");
        let contains_secret = settings.redact(&source_output) != source_output;
        if contains_secret { converted } else { converted.with_source(error.clone()) }
    }

    fn classify_error(&self, resource: &str, error: &KafkaError) -> Error {
        let Cluster { brokers, connector_name, .. } = &self.cluster;
        let code = match error {
            KafkaError::AdminOp(code) => *code,
            error => error.rdkafka_error_code().unwrap_or(ErrorCode::Unknown),
        };
        match code {
            ErrorCode::BrokerTransportFailure
            | ErrorCode::AllBrokersDown
            | ErrorCode::OperationTimedOut
            | ErrorCode::TimedOutQueue => match &self.lock_errors().last_connection_error {
                Some((ErrorCode::Authentication, reason)) => Error::settings(format!(
                    "Kafka {brokers} rejected the user name or password; check `sasl.username`, `sasl.password` and \
                     `sasl.mechanism` in the Kafka properties of `{connector_name}` ({reason})"
                )),
                Some((ErrorCode::SSL, reason)) if reason.contains("verify failed") => Error::settings(format!(
                    "the certificate of Kafka {brokers} is not trusted; check `ssl.ca.location` in the Kafka \
                     properties of `{connector_name}` ({reason})"
                )),
                Some((_, reason)) => Error::io(format!("cannot reach Kafka {brokers} ({reason})")),
                None => Error::io(format!("cannot reach Kafka {brokers}: no response for {resource} ({error})")),
            },
            ErrorCode::UnknownTopicOrPartition | ErrorCode::UnknownTopic => {
                Error::settings(format!("Kafka {brokers} has no {resource}; create it, or correct the URL"))
            }
            ErrorCode::TopicAuthorizationFailed
            | ErrorCode::GroupAuthorizationFailed
            | ErrorCode::TransactionalIdAuthorizationFailed
            | ErrorCode::ClusterAuthorizationFailed => {
                Error::settings(format!("no permission for {resource} at Kafka {brokers} ({code:?})"))
            }
            ErrorCode::UnknownMemberId => {
                Error::io(format!("another consumer is a member of {resource}; stop it, or set another `group.id`"))
            }
            ErrorCode::MessageSizeTooLarge | ErrorCode::MessageBatchTooLarge => {
                Error::io(format!("{resource} rejects a message as too large; raise its `max.message.bytes`"))
            }
            _ => Error::io(format!("Kafka {brokers}, {resource}: {error}")),
        }
    }
}

impl ClientContext for KafkaClientContext {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.has_logged.store(true, Ordering::Relaxed);
        let connector = self.cluster.connector_name.as_str();
        let message = self.cluster.settings.redact(message);
        // The `error` callback also receives connection failures, and logs them at a limited rate.
        if facility == "FAIL" || EXPECTED_WARNINGS.iter().any(|fragment| message.contains(fragment)) {
            tracing::debug!(connector, facility, "Kafka `{connector}`: {message}");
        } else if level as i32 <= RDKafkaLogLevel::Warning as i32 {
            tracing::warn!(connector, facility, "Kafka `{connector}`: {message}");
        } else {
            tracing::info!(connector, facility, "Kafka `{connector}`: {message}");
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.has_lost_connection.store(true, Ordering::Relaxed);
        let Some(code) = error.rdkafka_error_code().filter(|code| *code != ErrorCode::AllBrokersDown) else { return };
        let mut errors = self.lock_errors();
        errors.last_connection_error = Some((code, reason.to_owned()));
        if errors.last_warning_at.is_none_or(|time| time.elapsed() >= WARNING_INTERVAL) {
            errors.last_warning_at = Some(Instant::now());
            let connector = self.cluster.connector_name.as_str();
            let reason = self.cluster.settings.redact(reason);
            tracing::warn!(connector, error = %reason, "Kafka `{connector}`: {reason}");
        }
    }

    fn stats_raw(&self, _statistics: &[u8]) {}
}

impl ConsumerContext for KafkaClientContext {}

impl ProducerContext for KafkaClientContext {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.lock_errors().first_delivery_error.get_or_insert_with(|| error.clone());
        }
    }
}
