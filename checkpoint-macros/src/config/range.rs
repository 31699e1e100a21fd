//! Parses the option `range = 1..=10`, whose bounds are numbers, durations or sizes.

use checkpoint_core::{BadValue, FieldKind};
use proc_macro2::TokenStream;
use syn::{Expr, ExprRange, Lit, RangeLimits};

use crate::literals::format_literal;

/// The values that a config field allows. `min` and `max` are inclusive.
pub(super) struct ValueRange {
    pub(super) min: f64,
    pub(super) max: f64,
    /// The kind that the bounds were parsed as: `Float`, `Duration` or `Size`.
    pub(super) unit: FieldKind,
    /// The range as a phrase for help and error messages, such as "from 1 to 10".
    pub(super) description: String,
    /// The source tokens, for the span of errors.
    pub(super) tokens: TokenStream,
}

struct Bound {
    quantity: f64,
    /// The bound as the user wrote it, without quotes.
    literal: String,
}

/// Parses a range expression. String bounds are sizes if `is_size` is set and otherwise durations, because `"1m"` can
/// be either a mebibyte or a minute.
pub(super) fn parse_range(tokens: &TokenStream, is_size: bool) -> Result<ValueRange, BadValue> {
    let range: ExprRange = syn::parse2(tokens.clone()).map_err(|_| build_syntax_error())?;
    let has_string_bound = range.start.iter().chain(&range.end).any(|bound| is_string_literal(bound));
    let unit = match (has_string_bound, is_size) {
        (true, true) => FieldKind::Size,
        (true, false) => FieldKind::Duration,
        (false, _) => FieldKind::Float,
    };
    let start = range.start.as_deref().map(|bound| parse_bound(bound, unit)).transpose()?;
    let end = range.end.as_deref().map(|bound| parse_bound(bound, unit)).transpose()?;
    let is_end_exclusive = matches!(range.limits, RangeLimits::HalfOpen(_));
    let description = match (&start, &end) {
        (Some(start), Some(end)) if is_end_exclusive => format!("from {} to below {}", start.literal, end.literal),
        (Some(start), Some(end)) => format!("from {} to {}", start.literal, end.literal),
        (Some(start), None) => format!("of at least {}", start.literal),
        (None, Some(end)) if is_end_exclusive => format!("below {}", end.literal),
        (None, Some(end)) => format!("of at most {}", end.literal),
        (None, None) => return Err(build_syntax_error()),
    };
    let min = start.map_or(f64::MIN, |start| start.quantity);
    let max = end.map_or(f64::MAX, |end| if is_end_exclusive { end.quantity.next_down() } else { end.quantity });
    if min > max {
        return Err(BadValue::new("the range is empty").help("put the smaller bound first"));
    }
    Ok(ValueRange { min, max, unit, description, tokens: tokens.clone() })
}

fn is_string_literal(expression: &Expr) -> bool {
    matches!(expression, Expr::Lit(literal) if matches!(literal.lit, Lit::Str(_)))
}

fn parse_bound(expression: &Expr, unit: FieldKind) -> Result<Bound, BadValue> {
    let literal = format_literal(expression).ok_or_else(build_syntax_error)?;
    let quantity = unit.validate(&literal)?.ok_or_else(build_syntax_error)?;
    Ok(Bound { quantity, literal })
}

fn build_syntax_error() -> BadValue {
    BadValue::new("expected a range of literals").help(r#"write it like `1..=100`, `0.5..` or `"1s"..="1h"`"#)
}
