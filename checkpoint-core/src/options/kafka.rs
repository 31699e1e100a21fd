//! Rules for the librdkafka properties under `kafka.client.` and `kafka.for.<name>.`.

use std::str::FromStr;

use crate::key;
use crate::value::{BadValue, scalar};

/// The property that sets the [`ExpiredMarkerPolicy`]. It is the only property that is not passed to librdkafka.
pub const EXPIRED_MARKER_PROPERTY: &str = "expired.marker";

/// A property that the job sets itself, because its delivery guarantees depend on the value.
struct ReservedProperty {
    name: &'static str,
    /// The only value that a user may set, or `None` if the user may not set the property at all.
    allowed_value: Option<&'static str>,
    /// The explanation in the error message.
    reason: &'static str,
}

const RESERVED_PROPERTIES: [ReservedProperty; 8] = [
    ReservedProperty::new("bootstrap.servers", None, "the `kafka://` URL names the brokers"),
    ReservedProperty::new("metadata.broker.list", None, "the `kafka://` URL names the brokers"),
    ReservedProperty::new("auto.offset.reset", Some("error"), "`?start=` and `?lost=` in the URL set the offsets"),
    ReservedProperty::new("enable.auto.commit", Some("false"), "offsets are committed after each checkpoint"),
    ReservedProperty::new("auto.commit.enable", Some("false"), "offsets are committed after each checkpoint"),
    ReservedProperty::new("enable.partition.eof", Some("true"), "the job must detect the end of each partition"),
    ReservedProperty::new("enable.idempotence", Some("true"), "idempotence keeps messages in order"),
    ReservedProperty::new("transactional.id", None, "it is derived from the job id and the sink's name"),
];

impl ReservedProperty {
    const fn new(name: &'static str, allowed_value: Option<&'static str>, reason: &'static str) -> Self {
        Self { name, allowed_value, reason }
    }

    fn find(property: &str) -> Option<&'static Self> {
        RESERVED_PROPERTIES.iter().find(|reserved| reserved.name == property)
    }

    fn to_error(&self) -> BadValue {
        BadValue::new("the job sets this Kafka property itself").help(format_args!("remove it: {}", self.reason))
    }
}

/// What a Kafka sink does with restored output if it finds no commit marker, and the marker may have expired.
///
/// In that case the sink cannot determine whether the output was already published.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ExpiredMarkerPolicy {
    /// Fails the job, so that an operator can decide.
    #[default]
    Stop,
    /// Publishes the output, which may duplicate it.
    Publish,
    /// Discards the output, which may lose it.
    Skip,
}

impl FromStr for ExpiredMarkerPolicy {
    type Err = BadValue;

    fn from_str(input: &str) -> Result<Self, BadValue> {
        let choices: [(Self, &[&str]); 3] =
            [(Self::Stop, &["stop"]), (Self::Publish, &["publish"]), (Self::Skip, &["skip"])];
        scalar::parse_choice("choice", input, &choices)
    }
}

/// Validates the `value` of `property` and returns its canonical form.
pub fn validate_property(property: &str, value: &str) -> Result<String, BadValue> {
    if let Some(reserved) = ReservedProperty::find(property) {
        let value = value.trim().to_ascii_lowercase();
        return if reserved.allowed_value == Some(&value) { Ok(value) } else { Err(reserved.to_error()) };
    }
    if property == EXPIRED_MARKER_PROPERTY {
        value.parse::<ExpiredMarkerPolicy>()?;
        return Ok(scalar::normalize_choice(value));
    }
    Ok(value.to_owned())
}

/// Returns whether the job sets `property` itself.
pub fn is_reserved_property(property: &str) -> bool {
    ReservedProperty::find(property).is_some()
}

/// Fails if `setting_name` is a Kafka property that a user may not set to any value.
pub(crate) fn reject_forbidden_property(setting_name: &str) -> Result<(), BadValue> {
    match extract_property(setting_name).and_then(ReservedProperty::find) {
        Some(reserved) if reserved.allowed_value.is_none() => Err(reserved.to_error()),
        _ => Ok(()),
    }
}

/// Returns the librdkafka property in `kafka.client.<property>` or `kafka.for.<name>.<property>`.
pub(crate) fn extract_property(setting_name: &str) -> Option<&str> {
    if let Some(property) = key::strip_key_prefix(setting_name, "kafka.client") {
        return Some(property);
    }
    let (_connector_name, property) = key::strip_key_prefix(setting_name, "kafka.for")?.split_once('.')?;
    Some(property)
}

/// Returns whether `setting_name` is a Kafka property whose value is a secret.
///
/// Misspelled names also match, because a misspelled property still contains the secret.
pub(super) fn is_secret_property(setting_name: &str) -> bool {
    const KEYWORDS: [&str; 5] = ["password", "passwd", "pwd", "secret", "passphrase"];
    const PROPERTIES: [&str; 4] = ["sasl.password", "sasl.oauthbearer.config", "sasl.jaas.config", "ssl.key.pem"];

    let property = extract_property(setting_name).unwrap_or_default().to_ascii_lowercase();
    let has_keyword = |keyword: &str| {
        property.contains(keyword) || property.split(['.', '_']).any(|component| is_similar(component, keyword))
    };
    KEYWORDS.into_iter().any(has_keyword)
        || PROPERTIES.into_iter().any(|secret_property| is_similar(&property, secret_property))
        || property.ends_with("key.pem")
        || is_sasl_username(setting_name)
}

/// Returns whether `setting_name` is the property `sasl.username`, or a misspelling of it.
pub(crate) fn is_sasl_username(setting_name: &str) -> bool {
    extract_property(setting_name).is_some_and(|property| is_similar(property, "sasl.username"))
}

/// Allows fewer edits than a suggestion does, so that `socket` is not `secret` and `ssl.ca.pem` is not `ssl.key.pem`.
fn is_similar(input: &str, expected: &str) -> bool {
    let max_distance = (expected.len() / 4).min(2);
    key::bounded_edit_distance(input, expected).is_some_and(|distance| distance <= max_distance)
}
