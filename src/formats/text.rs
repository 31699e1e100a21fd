//! UTF-8 validation and error excerpts for the text formats.

use crate::io::{Block, Decoded, line_ranges};

/// The maximum number of input characters that an error message quotes.
const MAX_EXCERPT_CHAR_COUNT: usize = 60;

/// Converts `bytes` to a string. The error message names the first invalid byte.
pub(super) fn decode_utf8(bytes: &[u8]) -> Result<&str, String> {
    str::from_utf8(bytes).map_err(|error| {
        let index = error.valid_up_to();
        let byte = bytes[index];
        format!("byte {} (0x{byte:02X}) is not valid UTF-8; correct it, or convert the input to UTF-8", index + 1)
    })
}

/// Decodes each line of `block` with `parse_line`, except the lines for which `should_skip` returns `true`.
#[inline]
pub(super) fn decode_lines<T>(
    block: &Block,
    output: &mut Decoded<T>,
    should_skip: impl Fn(&[u8]) -> bool,
    parse_line: impl Fn(&str) -> Result<T, String>,
) {
    // Validating the entire block is faster. Lines are validated individually only if that fails.
    let validated_block = simdutf8::basic::from_utf8(&block.bytes).ok();
    for (line_number, range) in (block.line..).zip(line_ranges(&block.bytes)) {
        let bytes = &block.bytes[range.clone()];
        if !should_skip(bytes) {
            let line = validated_block.map_or_else(|| decode_utf8(bytes), |validated| Ok(&validated[range]));
            output.add(line.and_then(&parse_line), bytes, || block.position(line_number));
        }
    }
}

/// Quotes the start of `input` for an error message, with control characters escaped.
pub(super) fn format_excerpt(input: &str) -> String {
    match input.char_indices().nth(MAX_EXCERPT_CHAR_COUNT) {
        Some((end, _)) => format!("{:?}...", &input[..end]),
        None => format!("{input:?}"),
    }
}

/// Quotes the part of `input` around `byte_offset` for an error message, with control characters escaped.
pub(super) fn format_excerpt_around(input: &str, byte_offset: usize) -> String {
    let preceding = &input[..input.floor_char_boundary(byte_offset)];
    if let Some((start, _)) = preceding.char_indices().rev().nth(MAX_EXCERPT_CHAR_COUNT * 2 / 3)
        && start > 0
        && input.chars().nth(MAX_EXCERPT_CHAR_COUNT).is_some()
    {
        format!("...{}", format_excerpt(&input[start..]))
    } else {
        format_excerpt(input)
    }
}
