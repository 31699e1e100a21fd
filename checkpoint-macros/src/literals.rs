//! Converts Rust literals to the strings that `checkpoint-core` parses.

use checkpoint_core::__private::quote_toml_string;
use proc_macro2::TokenStream;
use syn::{Attribute, Expr, Lit, Meta, UnOp};

/// A literal in a macro's arguments.
pub(crate) struct LiteralArgument {
    /// The value as it would be written in a flag or a properties file.
    pub(crate) value: String,
    /// The source tokens, for the span of errors.
    pub(crate) tokens: TokenStream,
}

/// Formats a literal, or an array of literals, as a setting's value. Returns `None` for any other expression.
pub(crate) fn format_literal(expression: &Expr) -> Option<String> {
    format_expression(expression, str::to_owned)
}

/// Formats `expression`, with `format_string` for string and character literals.
fn format_expression(expression: &Expr, format_string: fn(&str) -> String) -> Option<String> {
    match expression {
        Expr::Group(group) => format_expression(&group.expr, format_string),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            Some(format!("-{}", format_expression(&unary.expr, format_string)?))
        }
        // An array becomes a TOML array, so its strings are quoted.
        Expr::Array(array) => {
            let elements: Option<Vec<String>> =
                array.elems.iter().map(|element| format_expression(element, quote_toml_string)).collect();
            Some(format!("[{}]", elements?.join(", ")))
        }
        Expr::Lit(literal) => match &literal.lit {
            Lit::Str(string) => Some(format_string(&string.value())),
            Lit::Char(character) => Some(format_string(&character.value().to_string())),
            Lit::Bool(boolean) => Some(boolean.value.to_string()),
            Lit::Int(number) if is_valid_number_suffix(number.suffix()) => Some(number.base10_digits().to_owned()),
            Lit::Float(number) if is_valid_number_suffix(number.suffix()) => Some(number.base10_digits().to_owned()),
            _ => None,
        },
        _ => None,
    }
}

/// Returns whether `suffix` is empty or a numeric type, as in `10u32`. A unit, as in `10s`, is not valid.
fn is_valid_number_suffix(suffix: &str) -> bool {
    matches!(suffix.as_bytes(), [] | [b'u' | b'i' | b'f', b'1'..=b'9', ..] | b"usize" | b"isize")
}

/// Returns the doc comment in `attributes` as a single line.
pub(crate) fn extract_doc_comment(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(name_value) if name_value.path.is_ident("doc") => format_literal(&name_value.value),
        _ => None,
    });
    lines.collect::<Vec<String>>().join(" ").split_whitespace().collect::<Vec<&str>>().join(" ")
}
