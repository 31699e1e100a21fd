//! Parses and formats `kafka://` URLs.

use std::fmt::{self, Display};

use toml_datetime::{Datetime, Offset};

use super::bad_value::BadValue;
use super::net;
use super::scalar::parse_choice;

/// Kafka's limit on the length of a topic name.
const MAX_TOPIC_NAME_BYTES: usize = 249;

/// A parsed `kafka://brokers/topic[,topic][?start=..&until=end&lost=skip]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KafkaInput {
    /// The bootstrap servers, as comma-separated `host:port` pairs.
    pub brokers: String,
    /// The topics to read; at least one.
    pub topics: Vec<String>,
    /// The starting offsets, which apply only if there is no checkpoint.
    pub start: KafkaStart,
    /// `?until=end`: whether the source stops at the end offsets that the partitions had when the job started.
    pub until_end: bool,
    /// `?lost=skip`: whether the source continues from the earliest offset if the broker has deleted unread records.
    pub skip_lost: bool,
}

/// The starting offsets of a Kafka source that has no checkpoint.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum KafkaStart {
    /// The consumer group's committed offsets, or the earliest offsets if it has none.
    #[default]
    Committed,
    /// The earliest offsets that the broker retains.
    Earliest,
    /// The end offsets, so that only new records are read.
    Latest,
    /// The first record at or after this timestamp, in milliseconds since the Unix epoch.
    Timestamp(i64),
}

/// A parsed `kafka://brokers/topic`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KafkaOutput {
    /// The bootstrap servers, as comma-separated `host:port` pairs.
    pub brokers: String,
    /// The topic to write to.
    pub topic: String,
}

impl KafkaInput {
    /// Parses the part of a URL after `kafka://`.
    pub(super) fn parse(after_scheme: &str) -> Result<Self, BadValue> {
        let (address, query) = after_scheme.split_once('?').unwrap_or((after_scheme, ""));
        let (brokers, topics) = parse_brokers_and_topics(address)?;
        let mut input = Self { brokers, topics, start: KafkaStart::Committed, until_end: false, skip_lost: false };
        let mut option_names: Vec<&str> = Vec::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            if option_names.contains(&name) {
                return Err(BadValue::new(format_args!("the URL sets `{name}` twice")).help("keep one"));
            }
            match name {
                "start" => input.start = parse_start(value)?,
                "until" => input.until_end = parse_choice("`until` value", value, &[(true, &["end"])])?,
                "lost" => {
                    input.skip_lost = parse_choice("`lost` value", value, &[(true, &["skip"]), (false, &["stop"])])?;
                }
                _ => return Err(BadValue::unknown_choice("Kafka URL option", name, &["start", "until", "lost"])),
            }
            option_names.push(name);
        }
        Ok(input)
    }
}

impl KafkaOutput {
    /// Parses the part of a URL after `kafka://`.
    pub(super) fn parse(after_scheme: &str) -> Result<Self, BadValue> {
        if after_scheme.contains('?') {
            return Err(BadValue::new("a Kafka output takes no options after `?`")
                .help("set producer properties as `kafka.client.*`"));
        }
        let (brokers, topics) = parse_brokers_and_topics(after_scheme)?;
        match <[String; 1]>::try_from(topics) {
            Ok([topic]) => Ok(Self { brokers, topic }),
            Err(_) => {
                Err(BadValue::new("a Kafka output must have exactly one topic").help("add a sink for each topic"))
            }
        }
    }
}

/// Parses `broker[,broker]/topic[,topic]`.
fn parse_brokers_and_topics(address: &str) -> Result<(String, Vec<String>), BadValue> {
    let (broker_list, topic_list) = address.split_once('/').unwrap_or((address, ""));
    let brokers: Vec<&str> = broker_list.split(',').map(str::trim).collect();
    for broker in &brokers {
        net::parse_server_address(broker)?;
    }
    let mut topics: Vec<String> = Vec::new();
    for topic in topic_list.trim_end_matches('/').split(',').map(str::trim) {
        validate_topic_name(topic)?;
        if topics.iter().any(|previous| previous == topic) {
            return Err(BadValue::new(format_args!("the URL lists the topic `{topic}` twice")).help("keep one"));
        }
        topics.push(topic.to_owned());
    }
    Ok((brokers.join(","), topics))
}

fn validate_topic_name(topic: &str) -> Result<(), BadValue> {
    if topic.is_empty() {
        return Err(BadValue::new("the URL has no topic").help("write `kafka://host:9092/topic`"));
    }
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-');
    if !topic.bytes().all(is_allowed) || topic.len() > MAX_TOPIC_NAME_BYTES || matches!(topic, "." | "..") {
        return Err(BadValue::new(format_args!("`{topic}` is not a topic name"))
            .help(format_args!("use up to {MAX_TOPIC_NAME_BYTES} letters, digits, `.`, `_` and `-`")));
    }
    Ok(())
}

/// Parses the value of `?start=`.
fn parse_start(input: &str) -> Result<KafkaStart, BadValue> {
    if !input.starts_with(|c: char| c.is_ascii_digit()) {
        let choices: [(KafkaStart, &[&str]); 3] = [
            (KafkaStart::Committed, &["committed"]),
            (KafkaStart::Earliest, &["earliest"]),
            (KafkaStart::Latest, &["latest"]),
        ];
        return parse_choice("`start` value", input, &choices);
    }
    // A number with fewer than 13 digits is more likely a year, a date or seconds than milliseconds before 2001.
    let epoch_millis = if input == "0" || input.len() == 13 { input.parse().ok() } else { None };
    match epoch_millis.or_else(|| parse_rfc3339_millis(input)) {
        Some(millis) if (0..10_i64.pow(13)).contains(&millis) => Ok(KafkaStart::Timestamp(millis)),
        _ => Err(BadValue::new(format_args!("`{input}` is not a timestamp with a time zone, from 1970 to 2285")).help(
            "write `2027-01-31T08:00:00+08:00`, `2027-01-31T00:00:00Z`, or milliseconds since 1970 in 13 digits",
        )),
    }
}

/// Parses an RFC 3339 timestamp into milliseconds since the Unix epoch.
fn parse_rfc3339_millis(input: &str) -> Option<i64> {
    let datetime: Datetime = input.parse().ok()?;
    let date = datetime.date?;
    let time = datetime.time?;
    let offset_minutes = match datetime.offset? {
        Offset::Z => 0,
        Offset::Custom { minutes } => i64::from(minutes),
    };
    // The days-from-civil algorithm. Its years start in March, so that a leap day is the last day of a year.
    let year = i64::from(date.year) - i64::from(date.month < 3);
    let month = (i64::from(date.month) + 9) % 12;
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + i64::from(date.day) - 719_469;
    let minutes = (days * 24 + i64::from(time.hour)) * 60 + i64::from(time.minute) - offset_minutes;
    let seconds = minutes * 60 + i64::from(time.second.unwrap_or(0));
    Some(seconds * 1000 + i64::from(time.nanosecond.unwrap_or(0) / 1_000_000))
}

impl Display for KafkaInput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = match self.start {
            KafkaStart::Committed => None,
            KafkaStart::Earliest => Some("start=earliest".to_owned()),
            KafkaStart::Latest => Some("start=latest".to_owned()),
            KafkaStart::Timestamp(millis) => Some(format!("start={millis:013}")),
        };
        let options = [start.as_deref(), self.until_end.then_some("until=end"), self.skip_lost.then_some("lost=skip")];
        write!(formatter, "kafka://{}/{}", self.brokers, self.topics.join(","))?;
        for (index, option) in options.into_iter().flatten().enumerate() {
            let separator = if index == 0 { '?' } else { '&' };
            write!(formatter, "{separator}{option}")?;
        }
        Ok(())
    }
}

impl Display for KafkaOutput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "kafka://{}/{}", self.brokers, self.topic)
    }
}
