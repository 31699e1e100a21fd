//! Traverses MessagePack values without knowing their Rust types.

use rmp::Marker;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::error::{Error, ErrorKind, Result};

/// Reads one encoded value, and appends its replacement to the buffer.
pub type TransformFn<'a> = dyn Fn(&[u8], &mut Vec<u8>) -> Result<()> + Send + Sync + 'a;

/// The header of an array or a map.
struct ContainerHeader {
    /// The number of array items or map entries.
    length: u32,
    is_map: bool,
}

/// A scalar other than nil. It is ordered by its value first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Leaf<'a> {
    encoded_value: &'a [u8],
    /// The key of the innermost map entry that contains the scalar. It is empty outside any map.
    encoded_field_name: &'a [u8],
}

/// Removes one complete value from the front of `input`, and returns its bytes.
fn take_value<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let original_input = *input;
    IgnoredAny::deserialize(&mut rmp_serde::Deserializer::new(&mut *input))
        .map_err(|error| Error::from_source(ErrorKind::Checkpoint, error))?;
    Ok(&original_input[..original_input.len() - input.len()])
}

/// Removes the header of an array or a map from the front of `input`. Returns `None` if a scalar is next.
fn take_header(input: &mut &[u8]) -> Result<Option<ContainerHeader>> {
    let is_map = match input.first().copied().map(Marker::from_u8) {
        Some(Marker::FixMap(_) | Marker::Map16 | Marker::Map32) => true,
        Some(Marker::FixArray(_) | Marker::Array16 | Marker::Array32) => false,
        _ => return Ok(None),
    };
    let length = if is_map { rmp::decode::read_map_len(input) } else { rmp::decode::read_array_len(input) };
    let length = length.map_err(|error| Error::from_source(ErrorKind::Checkpoint, error))?;
    Ok(Some(ContainerHeader { length, is_map }))
}

/// Copies one value from `input` to `output`, and applies `transform` to every nested value that `path` selects.
pub fn transform_at_path(
    input: &mut &[u8],
    path: &[&str],
    transform: &TransformFn<'_>,
    output: &mut Vec<u8>,
) -> Result<()> {
    let Some((step, remaining_path)) = path.split_first() else { return transform(take_value(input)?, output) };
    let original_input = *input;
    let Some(header) = take_header(input)? else {
        // The value is a `None` in a wrapper around the user's type.
        output.extend_from_slice(take_value(input)?);
        return Ok(());
    };
    output.extend_from_slice(&original_input[..original_input.len() - input.len()]);
    for index in 0..header.length {
        let is_selected = if header.is_map {
            let encoded_name = take_value(input)?;
            output.extend_from_slice(encoded_name);
            rmp_serde::from_slice::<&str>(encoded_name).is_ok_and(|name| name == *step)
        } else {
            *step == "*" || step.parse() == Ok(index)
        };
        if is_selected {
            transform_at_path(input, remaining_path, transform, output)?;
        } else {
            output.extend_from_slice(take_value(input)?);
        }
    }
    Ok(())
}

/// Finds a scalar of `old_value` that has no counterpart anywhere in `new_value`, and returns the name of its field.
/// The name is empty if the scalar is not in a field.
pub fn find_lost_field<'a>(mut old_value: &'a [u8], mut new_value: &[u8]) -> Result<Option<&'a str>> {
    let mut old_leaves = Vec::new();
    let mut new_leaves = Vec::new();
    collect_leaves(&mut old_value, &[], &mut old_leaves)?;
    collect_leaves(&mut new_value, &[], &mut new_leaves)?;
    old_leaves.sort_unstable();
    new_leaves.sort_unstable();
    // Both lists are sorted, so each search continues where the previous one ended.
    let mut new_leaves = new_leaves.into_iter();
    let lost_leaf = old_leaves.into_iter().find(|old| !new_leaves.any(|new| new.encoded_value == old.encoded_value));
    Ok(lost_leaf.map(|leaf| rmp_serde::from_slice(leaf.encoded_field_name).unwrap_or_default()))
}

/// Removes one value from the front of `input`, and appends its scalars to `leaves`.
fn collect_leaves<'a>(input: &mut &'a [u8], encoded_field_name: &'a [u8], leaves: &mut Vec<Leaf<'a>>) -> Result<()> {
    let Some(header) = take_header(input)? else {
        let encoded_value = take_value(input)?;
        if *encoded_value != [Marker::Null.to_u8()] {
            leaves.push(Leaf { encoded_value, encoded_field_name });
        }
        return Ok(());
    };
    for _ in 0..header.length {
        let encoded_field_name = if header.is_map { take_value(input)? } else { encoded_field_name };
        collect_leaves(input, encoded_field_name, leaves)?;
    }
    Ok(())
}
