//! Parses Java `.properties` files, in UTF-8.
//!
//! The syntax differs from Java's in two cases where Java's result is rarely intended: trailing whitespace is removed
//! from a value, and the single backslashes of a Windows path are not escapes.

use super::parsed_file::ParsedFile;
use crate::value::BadValue;

/// The separators between a key and its value. Chinese input methods produce the full-width forms.
const SEPARATORS: [char; 4] = ['=', ':', '＝', '：'];

/// The TOML table headers that are reported as errors, because they would otherwise be ignored as unknown keys.
const PROFILE_HEADERS: [&str; 3] = ["[local]", "[prod]", "[default]"];

pub(super) fn parse_properties(contents: &str, file: &mut ParsedFile) {
    let contents = contents.replace("\r\n", "\n");
    let mut lines = (1..).zip(contents.split(['\n', '\r']).map(str::trim_start));
    while let Some((line_number, mut line)) = lines.next() {
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        if PROFILE_HEADERS.iter().any(|header| header.eq_ignore_ascii_case(line.trim_end())) {
            let error = BadValue::new("a `.properties` file has no tables");
            file.add_error(line_number, error.help("use one file for each profile, or a TOML file"));
            continue;
        }
        if let (key, value) = split_key_and_value(line)
            && is_unescaped_windows_path(value)
        {
            file.add_entry(line_number, key.to_owned(), value.trim_end().to_owned());
            continue;
        }

        let mut logical_line = String::new();
        while let Some(without_backslash) = strip_line_continuation(line) {
            logical_line.push_str(without_backslash);
            line = lines.next().map_or("", |(_, next_line)| next_line);
        }
        logical_line.push_str(line);

        let (key, value) = split_key_and_value(&logical_line);
        match unescape(key).zip(unescape(value)) {
            Some((key, value)) => file.add_entry(line_number, key, value),
            None => {
                let error = BadValue::new(r"`\u` is not followed by four hexadecimal digits");
                file.add_error(line_number, error.help(r"write a backslash as `\\`"));
            }
        }
    }
}

/// Returns whether `value` starts with a drive letter and a single backslash, as in `C:\tmp`.
fn is_unescaped_windows_path(value: &str) -> bool {
    matches!(value.as_bytes(), [drive, b':', b'\\', next, ..] if drive.is_ascii_alphabetic() && *next != b'\\')
}

/// If `line` ends with an unescaped backslash, which continues it on the next line, returns it without that backslash.
fn strip_line_continuation(line: &str) -> Option<&str> {
    let line = line.trim_end();
    let backslash_count = line.len() - line.trim_end_matches('\\').len();
    (backslash_count % 2 == 1).then(|| &line[..line.len() - 1])
}

/// Splits `line` at its first unescaped separator or whitespace.
fn split_key_and_value(line: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let key_end = line.find(|c: char| {
        let is_key_end = !is_escaped && (c.is_whitespace() || SEPARATORS.contains(&c));
        is_escaped = !is_escaped && c == '\\';
        is_key_end
    });
    let (key, rest) = line.split_at(key_end.unwrap_or(line.len()));
    let rest = rest.trim_start();
    (key, rest.strip_prefix(SEPARATORS).unwrap_or(rest).trim_start())
}

/// Decodes Java's backslash escapes. Returns `None` if a `\u` escape is malformed.
fn unescape(input: &str) -> Option<String> {
    // A `\u` escape is one UTF-16 code unit, which may be half of a surrogate pair.
    let mut code_units: Vec<u16> = Vec::new();
    let mut chars = input.trim_end().chars();
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        let decoded = match escaped {
            Some('u') => {
                let mut code_unit = 0;
                for _ in 0..4 {
                    code_unit = code_unit << 4 | chars.next()?.to_digit(16)? as u16;
                }
                code_units.push(code_unit);
                continue;
            }
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            Some(other) => other,
            None => c,
        };
        code_units.extend_from_slice(decoded.encode_utf16(&mut [0; 2]));
    }
    Some(String::from_utf16_lossy(&code_units))
}
