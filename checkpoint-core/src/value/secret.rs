//! Secret values, and their detection and masking in strings.

use std::fmt::{self, Debug, Display};

use super::url;

/// The string that is printed instead of a secret.
pub(crate) const MASK: &str = "******";

/// The suffixes of the URL query parameters whose value is a password.
const PASSWORD_PARAMETER_SUFFIXES: [&str; 3] = ["password", "passwd", "pwd"];

/// A password, token or access key.
///
/// It prints as `******`, and serde can neither serialize nor deserialize it. A config struct that has a `Secret` field
/// must derive `JobConfig`.
///
/// ```
/// # use checkpoint_core::Secret;
/// let password = Secret::new("hunter2");
/// assert_eq!(format!("{password:?}"), "******");
/// assert_eq!(password.expose(), "hunter2");
/// ```
///
/// ```compile_fail,E0277
/// #[derive(serde::Deserialize)]
/// struct Login {
///     password: checkpoint_core::Secret,
/// }
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Wraps `value`.
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    /// Returns the unmasked value.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Secret {
    fn from(value: &str) -> Self {
        Self::new(value)
    }
}

impl From<String> for Secret {
    fn from(value: String) -> Self {
        Self(value)
    }
}

impl Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(MASK)
    }
}

impl Display for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(MASK)
    }
}

/// Returns the passwords of all URLs in `value`: those in `user:password@`, and those in parameters such as `pwd=`.
pub(crate) fn find_url_passwords(value: &str) -> Vec<&str> {
    let is_inline_toml = value.trim_start().starts_with(['[', '{']);
    let mut passwords = Vec::new();
    for mut after_scheme in value.split_whitespace().flat_map(split_urls) {
        if is_inline_toml {
            after_scheme = after_scheme.trim_end_matches(['"', '\'', ',', ']', '}']);
        }
        if url::has_user_info(after_scheme)
            && let Some((user_info, _)) = after_scheme.rsplit_once('@')
            && let Some((_, password)) = user_info.split_once(':')
        {
            passwords.push(password);
        }
        let parameters = after_scheme.split(['?', '&', ';']).skip(1).filter_map(|parameter| parameter.split_once('='));
        for (name, parameter_value) in parameters {
            let name = name.to_ascii_lowercase();
            if PASSWORD_PARAMETER_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) {
                passwords.push(parameter_value);
            }
        }
    }
    passwords.retain(|password| !password.is_empty());
    passwords
}

/// Returns the part after `://` of each URL in `token`. A URL ends at the separator before the next URL's scheme.
fn split_urls(token: &str) -> Vec<&str> {
    let is_scheme_char = |c: char| c.is_ascii_alphanumeric() || "+-.:".contains(c);
    let mut urls = Vec::new();
    let mut url_start = None;
    let mut scan_start = 0;
    for (index, delimiter) in token.match_indices("://") {
        let before_scheme = token[scan_start..index].trim_end_matches(is_scheme_char);
        let delimiter_end = index + delimiter.len();
        match (url_start, before_scheme.strip_suffix([',', ';', '|', '=', '"', '\''])) {
            (None, _) => url_start = Some(delimiter_end),
            (Some(start), Some(before_separator)) => {
                urls.push(&token[start..scan_start + before_separator.len()]);
                url_start = Some(delimiter_end);
            }
            // No separator precedes the scheme, so this `://` is part of a password.
            (Some(_), None) => {}
        }
        scan_start = delimiter_end;
    }
    if let Some(start) = url_start {
        urls.push(&token[start..]);
    }
    urls
}

/// Masks registered secrets in arbitrary strings, such as log messages.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Redactor {
    secrets: Vec<Secret>,
}

impl Redactor {
    /// Registers `secret` in three forms: verbatim, escaped as by `{:?}`, and percent-encoded. Ignores an empty string.
    pub fn add_secret(&mut self, secret: &str) {
        let quoted = format!("{secret:?}");
        let escaped = &quoted[1..quoted.len() - 1];
        for form in [Secret::new(secret), Secret::new(escaped), Secret::new(percent_encode(secret))] {
            if !form.0.is_empty() && !self.secrets.contains(&form) {
                self.secrets.push(form);
            }
        }
    }

    /// Returns `text` with every registered secret masked. Overlapping secrets are replaced by one mask.
    pub fn redact(&self, text: &str) -> String {
        let matches = self.secrets.iter().flat_map(|secret| text.match_indices(secret.expose()));
        let mut spans: Vec<(usize, usize)> = matches.map(|(start, secret)| (start, start + secret.len())).collect();
        spans.sort_unstable();

        let mut redacted = String::with_capacity(text.len());
        let mut masked_until = 0;
        for (start, end) in spans {
            if start >= masked_until {
                redacted.push_str(&text[masked_until..start]);
                redacted.push_str(MASK);
            }
            masked_until = masked_until.max(end);
        }
        redacted + &text[masked_until..]
    }
}

/// Percent-encodes every byte of `value` except the unreserved characters of RFC 3986.
fn percent_encode(value: &str) -> String {
    let mut encoded = String::new();
    for byte in value.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}
