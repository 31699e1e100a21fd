//! Parses booleans, numbers and enumerated choices.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::bad_value::BadValue;

/// Parses an integer that must be within `range`.
pub(crate) fn parse_integer<T>(input: &str, range: RangeInclusive<T>) -> Result<T, BadValue>
where
    T: FromStr + PartialOrd + Display,
{
    let input = input.trim();
    if let Ok(number) = input.parse()
        && range.contains(&number)
    {
        return Ok(number);
    }
    let digits = input.strip_prefix(['-', '+']).unwrap_or(input);
    let is_integer = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let reason = if is_integer { "out of range" } else { "not an integer" };
    Err(BadValue::new(format_args!("`{input}` is {reason}")).help(format_args!(
        "use an integer from {} to {}",
        range.start(),
        range.end()
    )))
}

/// Parses `true`, `yes`, `on` or `1`, and `false`, `no`, `off` or `0`.
pub(crate) fn parse_bool(input: &str) -> Result<bool, BadValue> {
    parse_choice("boolean value", input, &[(true, &["true", "yes", "on", "1"]), (false, &["false", "no", "off", "0"])])
}

/// Parses a finite floating-point number.
pub(crate) fn parse_float(input: &str) -> Result<f64, BadValue> {
    let input = input.trim();
    match input.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ => {
            Err(BadValue::new(format_args!("`{input}` is not a number"))
                .help("write it like `1.5`, with a decimal point"))
        }
    }
}

/// Returns the value in `choices` that has the name `input`, ignoring case, `-` and `_`.
///
/// The error message uses `description`, such as "backend", and lists the first name of each choice.
pub(crate) fn parse_choice<T: Clone>(description: &str, input: &str, choices: &[(T, &[&str])]) -> Result<T, BadValue> {
    let input = input.trim();
    let normalized = normalize_choice(input);
    // Normalization removes `-`, so without this check `-1` would match `1`.
    if !input.starts_with('-') {
        for (value, names) in choices {
            if names.iter().any(|name| normalize_choice(name) == normalized) {
                return Ok(value.clone());
            }
        }
    }
    let canonical_names: Vec<&str> = choices.iter().map(|(_, names)| names[0]).collect();
    Err(BadValue::unknown_choice(description, input, &canonical_names))
}

/// Trims `name`, converts it to lower case, and removes `-` and `_`.
pub(crate) fn normalize_choice(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', '_'], "")
}
