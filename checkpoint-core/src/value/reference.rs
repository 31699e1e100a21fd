//! Parses the `${VARIABLE}` and `${file:PATH}` references in a value. `$${` is the escape for a literal `${`.

use super::bad_value::BadValue;
use super::secret::find_url_passwords;

/// A part of a value that may contain references.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TemplatePart<'a> {
    Literal(&'a str),
    /// The name in `${NAME}`.
    Variable(&'a str),
    /// The path in `${file:PATH}`.
    File(&'a str),
    /// A string that starts with `${` but is not a valid reference, such as `${bucket}`. It includes the delimiters.
    Malformed(&'a str),
}

/// Splits `value` into references and the non-empty literals between them.
pub(crate) fn parse_template(value: &str) -> Vec<TemplatePart<'_>> {
    let mut parts = Vec::new();
    let mut rest = value;
    while let Some(start) = rest.find("${") {
        let (literal, from_reference) = rest.split_at(start);
        if let Some(literal) = literal.strip_suffix('$') {
            parts.extend([TemplatePart::Literal(literal), TemplatePart::Literal("${")]);
            rest = &from_reference[2..];
        } else {
            let end = from_reference.find('}').map_or(from_reference.len(), |index| index + 1);
            parts.extend([TemplatePart::Literal(literal), parse_reference(&from_reference[..end])]);
            rest = &from_reference[end..];
        }
    }
    parts.push(TemplatePart::Literal(rest));
    parts.retain(|part| *part != TemplatePart::Literal(""));
    parts
}

/// Parses a `reference` that starts with `${`.
fn parse_reference(reference: &str) -> TemplatePart<'_> {
    let body = reference[2..].strip_suffix('}').unwrap_or_default();
    let is_variable_name = body.starts_with(|c: char| !c.is_ascii_digit())
        && body.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    match body.strip_prefix("file:") {
        Some(path) if !path.is_empty() => TemplatePart::File(path),
        _ if is_variable_name => TemplatePart::Variable(body),
        _ => TemplatePart::Malformed(reference),
    }
}

/// Escapes every `${` in `value`, so that expansion returns `value` unchanged.
pub(crate) fn escape_references(value: &str) -> String {
    value.replace("${", "$${")
}

/// Returns whether `value` contains a valid reference.
pub(crate) fn has_reference(value: &str) -> bool {
    parse_template(value).iter().any(|part| matches!(part, TemplatePart::Variable(_) | TemplatePart::File(_)))
}

/// Fails if `value` contains a `${` that does not start a valid reference.
pub(crate) fn validate_references(value: &str) -> Result<(), BadValue> {
    for part in parse_template(value) {
        if let TemplatePart::Malformed(reference) = part {
            return Err(malformed_reference_error(reference));
        }
    }
    Ok(())
}

fn malformed_reference_error(reference: &str) -> BadValue {
    let Some(name) = reference[2..].strip_suffix('}') else {
        return BadValue::new("`${` has no closing `}`").help("close it, or write `$${` for a literal `${`");
    };
    let variable = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    BadValue::new(format_args!("`{reference}` is not a valid reference")).help(format_args!(
        "replace it with a value, or write `${{{variable}}}`, in upper case, to read an environment variable"
    ))
}

/// Returns whether `value` contains a secret literally instead of through a reference.
///
/// If `is_secret` is true, the entire value is the secret. Otherwise only the passwords in its URLs are.
pub(crate) fn has_literal_secret(value: &str, is_secret: bool) -> bool {
    let secrets = if is_secret { vec![value] } else { find_url_passwords(value) };
    secrets.iter().any(|secret| !secret.is_empty() && !has_reference(secret))
}

/// Creates the error for a literal secret in a layer that is compiled into the binary.
pub(crate) fn literal_secret_error() -> BadValue {
    BadValue::new("a secret written here would be readable in the binary").help(
        "write a reference, `${VARIABLE}` or `${file:/run/secrets/name}`, or move the value to a file given by \
         `--config`",
    )
}
