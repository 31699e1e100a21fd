//! The dead letter for a record that could not be decoded.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The maximum length of [`BadRecord::cause`], not counting the `...` that marks a truncation.
const MAX_CAUSE_BYTES: usize = 1000;

/// A record that could not be decoded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[doc(alias = "DeadLetter")]
pub struct BadRecord {
    /// The undecoded bytes. They are serialized as a string in which `\\` is a backslash and `\xE9` is a byte that is
    /// not valid UTF-8.
    #[serde(serialize_with = "serialize_escaped", deserialize_with = "deserialize_escaped")]
    pub raw: Vec<u8>,
    /// The position of the record: a file and line, or a topic, partition and offset.
    pub position: String,
    /// The decoder's error message.
    pub cause: String,
}

impl BadRecord {
    /// Creates a bad record. An error message may quote an entire value, so the middle of a `cause` that is longer than
    /// [`MAX_CAUSE_BYTES`] is replaced with `...`.
    #[cold]
    pub(crate) fn new(raw: &[u8], position: String, mut cause: String) -> Self {
        if cause.len() > MAX_CAUSE_BYTES {
            let prefix_end = cause.floor_char_boundary(MAX_CAUSE_BYTES / 2);
            let suffix_start = cause.ceil_char_boundary(cause.len() - MAX_CAUSE_BYTES / 2);
            cause = format!("{}...{}", &cause[..prefix_end], &cause[suffix_start..]);
        }
        Self { raw: raw.to_vec(), position, cause }
    }
}

fn serialize_escaped<S: Serializer>(raw: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    let mut escaped = String::with_capacity(raw.len());
    for chunk in raw.utf8_chunks() {
        escaped.push_str(&chunk.valid().replace('\\', r"\\"));
        escaped.extend(chunk.invalid().iter().map(|byte| format!(r"\x{byte:02X}")));
    }
    serializer.serialize_str(&escaped)
}

fn deserialize_escaped<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let escaped = String::deserialize(deserializer)?;
    let mut remaining = escaped.as_str();
    let mut raw = Vec::new();
    while let Some((literal, after_backslash)) = remaining.split_once('\\') {
        let (byte, after_escape) = parse_escape_sequence(after_backslash).ok_or_else(|| {
            serde::de::Error::custom(r"invalid escape sequence in `raw`; expected `\\` or a byte such as `\xE9`")
        })?;
        raw.extend(literal.bytes());
        raw.push(byte);
        remaining = after_escape;
    }
    raw.extend(remaining.bytes());
    Ok(raw)
}

/// Parses the `input` that follows a backslash. Returns the escaped byte and the remaining input.
fn parse_escape_sequence(input: &str) -> Option<(u8, &str)> {
    if let Some(remaining) = input.strip_prefix('\\') {
        return Some((b'\\', remaining));
    }
    let (digits, remaining) = input.strip_prefix('x')?.split_at_checked(2)?;
    Some((u8::from_str_radix(digits, 16).ok()?, remaining))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_bad_record(raw: &[u8]) -> BadRecord {
        BadRecord::new(raw, String::new(), String::new())
    }

    #[test]
    fn escapes_only_backslashes_and_invalid_utf8() {
        let json = serde_json::to_value(create_bad_record(b"caf\xC3\xA9 t\xE9o C:\\x41")).unwrap();
        assert_eq!(json["raw"], r"café t\xE9o C:\\x41");
    }

    #[test]
    fn round_trips_arbitrary_bytes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let raw: Vec<u8> = (0..12).map(|_| *rng.choice(b"\\xE9a\n\xC3\xA9\xFF").unwrap()).collect();
            let json = serde_json::to_string(&create_bad_record(&raw)).unwrap();
            assert_eq!(serde_json::from_str::<BadRecord>(&json).unwrap().raw, raw);
        }
    }
}
