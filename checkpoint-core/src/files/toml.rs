//! Parses TOML files into dotted keys, and parses and formats TOML's inline values.

use toml::de::{DeTable, DeValue};

use super::nesting::{find_violation_in_source, find_violation_in_table, find_violation_in_value, nesting_error};
use super::parsed_file::ParsedFile;
use crate::value::BadValue;

pub(super) fn parse_toml(contents: &str, file: &mut ParsedFile) {
    let newline_offsets: Vec<usize> = contents.match_indices('\n').map(|(offset, _)| offset).collect();
    let line_number_at = |offset: usize| newline_offsets.partition_point(|&newline| newline < offset) + 1;
    if let Some(offset) = find_violation_in_source(contents) {
        file.add_error(line_number_at(offset), nesting_error());
        return;
    }

    let (root, syntax_errors) = DeTable::parse_recoverable(contents);
    // After a syntax error the recovered table is unreliable: it could have a misplaced secret as a key.
    if !syntax_errors.is_empty() {
        let mut messages: Vec<(usize, &str)> = syntax_errors
            .iter()
            .map(|error| (error.span().map_or(1, |span| line_number_at(span.start)), error.message()))
            .collect();
        messages.sort_by_key(|&(line_number, _)| line_number);
        messages.dedup_by_key(|&mut (line_number, _)| line_number);
        for (line_number, message) in messages {
            file.add_error(line_number, syntax_error(message));
        }
        return;
    }

    let root = root.get_ref();
    if let Some(offset) = find_violation_in_table(root, 1, 0) {
        file.add_error(line_number_at(offset), nesting_error());
        return;
    }
    for (key, _) in root.iter().filter(|(_, value)| value.get_ref().is_table()) {
        file.tables.push((key.get_ref().to_string(), file.origin_at(line_number_at(key.span().start))));
    }
    flatten_table("", root, &mut |offset, key, value| file.add_entry(line_number_at(offset), key, value));
}

fn syntax_error(message: &str) -> BadValue {
    let help = if message.contains("duplicate") {
        "a key or table is given twice; keep one"
    } else if message.contains("escape") || message.contains("unicode") {
        r"in double quotes a backslash starts an escape; write a Windows path in single quotes: 'C:\tmp'"
    } else {
        r#"write `key = "value"` under a `[table]`, with strings, durations and sizes in quotes"#
    };
    BadValue::new(format_args!("invalid TOML: {message}")).help(help)
}

/// Calls `add_entry` with the byte offset, the dotted key and the value of each leaf of `table`.
///
/// An empty table is a leaf, unless it is at the top level, where it declares a profile.
fn flatten_table(prefix: &str, table: &DeTable<'_>, add_entry: &mut dyn FnMut(usize, String, String)) {
    for (key, value) in table {
        let full_key = format!("{prefix}{}", key.get_ref());
        match value.get_ref() {
            DeValue::Table(inner) if !inner.is_empty() || prefix.is_empty() => {
                flatten_table(&format!("{full_key}."), inner, add_entry);
            }
            DeValue::String(string) => add_entry(key.span().start, full_key, string.to_string()),
            other => add_entry(key.span().start, full_key, format_inline_value(other)),
        }
    }
}

/// Parses `input` as an inline TOML value. Returns `None` for invalid syntax, and fails if it is nested too deeply.
pub(crate) fn parse_inline_value(input: &str) -> Result<Option<DeValue<'_>>, BadValue> {
    if find_violation_in_source(input).is_some() {
        return Err(nesting_error());
    }
    let Ok(value) = DeValue::parse(input) else {
        return Ok(None);
    };
    if find_violation_in_value(&value, 0, 0).is_some() {
        return Err(nesting_error());
    }
    Ok(Some(value.into_inner()))
}

/// Formats `value` in TOML's inline syntax, with integers in decimal.
pub(crate) fn format_inline_value(value: &DeValue<'_>) -> String {
    match value {
        DeValue::String(string) => quote_toml_string(string),
        DeValue::Integer(integer) => match i128::from_str_radix(integer.as_str(), integer.radix()) {
            Ok(decimal) => decimal.to_string(),
            Err(_) => integer.to_string(),
        },
        DeValue::Float(float) => float.as_str().to_owned(),
        DeValue::Boolean(boolean) => boolean.to_string(),
        DeValue::Datetime(datetime) => datetime.to_string(),
        DeValue::Array(items) => {
            let items: Vec<String> = items.iter().map(|item| format_inline_value(item.get_ref())).collect();
            format!("[{}]", items.join(", "))
        }
        DeValue::Table(table) => {
            let mut pairs = Vec::new();
            for (key, item) in table {
                pairs.push(format!("{} = {}", quote_toml_string(key.get_ref()), format_inline_value(item.get_ref())));
            }
            format!("{{{}}}", pairs.join(", "))
        }
    }
}

/// Quotes and escapes `value` as a TOML basic string.
pub fn quote_toml_string(value: &str) -> String {
    let mut quoted = String::from('"');
    for c in value.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            _ if c.is_control() => quoted += &format!("\\u{:04X}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
