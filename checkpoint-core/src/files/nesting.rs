//! Limits on the nesting depth of settings files, which prevent stack overflows.

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use crate::value::BadValue;

/// The maximum nesting depth of tables and lists.
pub(crate) const MAX_NESTING_DEPTH: usize = 32;
/// The maximum length of a full dotted key. Every entry in a table stores a copy of the table's key.
pub(super) const MAX_KEY_BYTES: usize = 1024;

pub(super) fn nesting_error() -> BadValue {
    BadValue::new("the keys or lists are nested too deeply")
        .help(format_args!("use at most {MAX_NESTING_DEPTH} levels, and {MAX_KEY_BYTES} bytes for a full dotted key"))
}

/// Returns the byte offset at which the TOML `source` becomes too deep to parse safely.
///
/// The parser limits the depth of brackets and the number of dots in a key separately, and their product overflows the
/// stack. So this function only tokenizes.
pub(super) fn find_violation_in_source(source: &str) -> Option<usize> {
    let mut depth = 0;
    // The depth directly inside each bracket that is still open.
    let mut bracket_depths = Vec::new();
    for token in Source::new(source).lex() {
        match token.kind() {
            TokenKind::Dot => depth += 1,
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => {
                depth += 1;
                bracket_depths.push(depth);
            }
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                depth = bracket_depths.pop().map_or(0, |inner_depth| inner_depth - 1);
            }
            TokenKind::Comma => depth = bracket_depths.last().copied().unwrap_or(0),
            TokenKind::Newline if bracket_depths.is_empty() => depth = 0,
            _ => {}
        }
        // `depth` is an estimate, since a decimal point also counts. `find_violation_in_value` applies the exact limit.
        if depth > 2 * MAX_NESTING_DEPTH {
            return Some(token.span().start());
        }
    }
    None
}

/// Returns the byte offset at which `value` exceeds a limit.
///
/// `depth` is the number of tables and lists that enclose `value`, and `key_bytes` is the length of its full key.
pub(super) fn find_violation_in_value(value: &Spanned<DeValue<'_>>, depth: usize, key_bytes: usize) -> Option<usize> {
    match value.get_ref() {
        _ if key_bytes > MAX_KEY_BYTES => Some(value.span().start),
        DeValue::Array(_) | DeValue::Table(_) if depth == MAX_NESTING_DEPTH => Some(value.span().start),
        DeValue::Array(items) => items.iter().find_map(|item| find_violation_in_value(item, depth + 1, key_bytes)),
        DeValue::Table(table) => find_violation_in_table(table, depth + 1, key_bytes + 1),
        _ => None,
    }
}

/// Returns the byte offset at which a value in `table` exceeds a limit.
///
/// `depth` includes `table` itself, and `prefix_bytes` is the length of its full key and the dot that follows.
pub(super) fn find_violation_in_table(table: &DeTable<'_>, depth: usize, prefix_bytes: usize) -> Option<usize> {
    table.iter().find_map(|(key, value)| find_violation_in_value(value, depth, prefix_bytes + key.get_ref().len()))
}
