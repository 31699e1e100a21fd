//! Limits the nesting depth of stored values. The MessagePack decoder has a depth limit and the encoder has none, so
//! without this check a job could write a checkpoint that cannot be restored.

use rmp::Marker;

use crate::error::{Error, Result};

/// Twice the depth that a JSON record can have, and low enough for a worker's stack in a debug build.
const MAX_NESTING_DEPTH: usize = 256;

/// Fails if the MessagePack `value` nests maps and arrays more than [`MAX_NESTING_DEPTH`] levels deep.
#[inline]
pub fn check_depth(value: &[u8]) -> Result<()> {
    if is_too_deep(value) {
        return Err(Error::input(format!(
            "the value of one key is nested deeper than the limit of {MAX_NESTING_DEPTH} levels; keep it flat, for \
             example as a list whose items refer to each other by index"
        )));
    }
    Ok(())
}

#[inline]
fn is_too_deep(value: &[u8]) -> bool {
    // The first two conditions are cheap and necessary, so most values are never parsed.
    let is_container_marker = |byte: &&u8| matches!(byte, 0x80..=0x9f | 0xdc..=0xdf);
    value.len() > MAX_NESTING_DEPTH
        && value.iter().filter(is_container_marker).count() > MAX_NESTING_DEPTH
        && find_excess_depth(value).is_some()
}

/// Parses `input` until the depth exceeds the limit. Returns `None` if the value ends first.
fn find_excess_depth(mut input: &[u8]) -> Option<()> {
    // The number of unread values in the innermost container, and in each container around it.
    let mut remaining_count = 1;
    let mut outer_remaining_counts = Vec::new();
    while outer_remaining_counts.len() <= MAX_NESTING_DEPTH {
        while remaining_count == 0 {
            remaining_count = outer_remaining_counts.pop()?;
        }
        remaining_count -= 1;
        if let Token::Container { value_count } = skip_token(&mut input)? {
            outer_remaining_counts.push(std::mem::replace(&mut remaining_count, value_count));
        }
    }
    Some(())
}

enum Token {
    Scalar,
    /// The header of an array or a map. Each map entry counts as two values.
    Container {
        value_count: usize,
    },
}

/// Removes one token from the front of `input`. Returns `None` if `input` is truncated.
#[inline]
fn skip_token(input: &mut &[u8]) -> Option<Token> {
    let marker = Marker::from_u8(*input.split_off_first()?);
    let mut read_length =
        |width| Some(input.split_off(..width)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)));
    let payload_bytes = match marker {
        Marker::FixArray(item_count) => return Some(Token::Container { value_count: item_count.into() }),
        Marker::Array16 => return Some(Token::Container { value_count: read_length(2)? }),
        Marker::Array32 => return Some(Token::Container { value_count: read_length(4)? }),
        Marker::FixMap(entry_count) => return Some(Token::Container { value_count: 2 * usize::from(entry_count) }),
        Marker::Map16 => return Some(Token::Container { value_count: 2 * read_length(2)? }),
        Marker::Map32 => return Some(Token::Container { value_count: 2 * read_length(4)? }),
        Marker::FixPos(_) | Marker::FixNeg(_) | Marker::Null | Marker::True | Marker::False | Marker::Reserved => 0,
        Marker::U8 | Marker::I8 => 1,
        Marker::U16 | Marker::I16 | Marker::FixExt1 => 2,
        Marker::U32 | Marker::I32 | Marker::F32 => 4,
        Marker::U64 | Marker::I64 | Marker::F64 => 8,
        Marker::FixStr(length) => length.into(),
        Marker::Str8 | Marker::Bin8 => read_length(1)?,
        Marker::Str16 | Marker::Bin16 => read_length(2)?,
        Marker::Str32 | Marker::Bin32 => read_length(4)?,
        Marker::FixExt2 => 3,
        Marker::FixExt4 => 5,
        Marker::FixExt8 => 9,
        Marker::FixExt16 => 17,
        Marker::Ext8 => 1 + read_length(1)?,
        Marker::Ext16 => 1 + read_length(2)?,
        Marker::Ext32 => 1 + read_length(4)?,
    };
    input.split_off(..payload_bytes).map(|_| Token::Scalar)
}

#[cfg(test)]
mod tests {
    use rmpv::Value;

    use super::*;

    /// Returns a value of every MessagePack type. Their payload bytes look like array headers.
    fn create_values_of_every_type() -> Vec<Value> {
        let numbers = [0x91, 0x9191, 0x9191_9191, 0x11_9191_9191i64].into_iter().flat_map(|n| [n, -n, -n / 2]);
        let mut values: Vec<Value> = numbers.map(Value::from).collect();
        values.extend([Value::Nil, true.into(), 1.into(), (-1).into(), 0.57f32.into(), 0.57f64.into()]);
        for length in [0, 1, 2, 3, 4, 8, 16, 40, 300, 70_000] {
            values.extend([vec![0x91u8; length].into(), Value::Ext(-111, vec![0x91; length])]);
            values.extend(["ё".repeat(length).into(), Value::Array(vec![Value::Nil; length])]);
            values.push(Value::Map(vec![(Value::Nil, Value::Nil); length]));
        }
        values
    }

    #[test]
    fn measures_exact_depth_after_values_of_every_type() {
        for (depth, is_rejected) in [(MAX_NESTING_DEPTH, false), (MAX_NESTING_DEPTH + 1, true)] {
            let wrap_value = |inner, level| match level % 2 {
                0 => Value::Array(vec![1.into(), inner]),
                _ => Value::Map(vec![("next".into(), inner)]),
            };
            let mut values = create_values_of_every_type();
            values.push((2..depth).fold(Value::Array(Vec::new()), wrap_value));
            let mut encoded = Vec::new();
            rmpv::encode::write_value(&mut encoded, &Value::Array(values)).unwrap();
            assert_eq!(is_too_deep(&encoded), is_rejected);
        }
    }
}
