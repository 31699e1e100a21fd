//! Converts and compares setting names.
//!
//! Most functions are `const`, because the code that the macros generate calls them at compile time.

/// The prefix of every setting's environment variable.
pub(crate) const VARIABLE_PREFIX: &str = "STREAM_JOB_";

/// Returns the environment variable of a setting: `STREAM_JOB_ROCKSDB_LOG_SIZE` for `rocksdb.log_size`.
pub fn to_variable_name(name: &str) -> String {
    format!("{VARIABLE_PREFIX}{}", name.to_ascii_uppercase().replace(['.', '-'], "_"))
}

/// Returns the command-line flag of a setting: `--rocksdb.log-size` for `rocksdb.log_size`.
pub fn to_flag_name(name: &str) -> String {
    format!("--{}", name.replace('_', "-"))
}

/// Returns whether two keys are equal, ignoring ASCII case and treating `-` as `_`.
pub const fn keys_equal(left: &str, right: &str) -> bool {
    left.len() == right.len() && starts_with(left, right, Comparison::Key)
}

/// Returns whether two keys map to the same environment variable.
pub const fn variable_names_equal(left: &str, right: &str) -> bool {
    left.len() == right.len() && starts_with(left, right, Comparison::Variable)
}

/// Returns the part of `name` after `prefix` and a dot: `memory` for `rocksdb.memory` and `rocksdb`.
pub const fn strip_key_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let has_separator = name.len() > prefix.len() + 1 && name.as_bytes()[prefix.len()] == b'.';
    if has_separator && starts_with(name, prefix, Comparison::Key) {
        Some(name.split_at(prefix.len() + 1).1)
    } else {
        None
    }
}

/// Which characters compare as equal, in addition to upper and lower case.
#[derive(Clone, Copy)]
enum Comparison {
    /// `-` equals `_`.
    Key,
    /// `-` and `.` equal `_`.
    Variable,
}

const fn normalize_byte(byte: u8, comparison: Comparison) -> u8 {
    match (byte, comparison) {
        (b'-', _) | (b'.', Comparison::Variable) => b'_',
        _ => byte.to_ascii_lowercase(),
    }
}

const fn bytes_equal(left: u8, right: u8, comparison: Comparison) -> bool {
    normalize_byte(left, comparison) == normalize_byte(right, comparison)
}

/// `name` must be at least as long as `prefix`.
const fn starts_with(name: &str, prefix: &str, comparison: Comparison) -> bool {
    let name = name.as_bytes();
    let prefix = prefix.as_bytes();
    let mut index = 0;
    while index < prefix.len() && bytes_equal(name[index], prefix[index], comparison) {
        index += 1;
    }
    index == prefix.len()
}

/// Returns the candidate with the smallest edit distance to `input`, if `input` is a likely misspelling of it.
pub fn find_closest_match<'a>(input: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates
        .into_iter()
        .filter_map(|candidate| Some((bounded_edit_distance(input, candidate)?, candidate)))
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// Returns the edit distance between `input` and `candidate`, or `None` if it is too large for a misspelling.
///
/// An insertion, a deletion, a substitution and a transposition of adjacent bytes each count as one edit.
pub(crate) const fn bounded_edit_distance(input: &str, candidate: &str) -> Option<usize> {
    const COLUMN_COUNT: usize = 64;

    let input = input.as_bytes();
    let candidate = candidate.as_bytes();
    let max_distance = if input.len() < 6 { 1 } else { min(input.len() / 3, 3) };
    let is_too_long = input.len() >= COLUMN_COUNT || candidate.len() >= COLUMN_COUNT;
    if is_too_long || input.len().abs_diff(candidate.len()) > max_distance {
        return None;
    }

    // A ring buffer of the last three rows of the distance matrix. Transpositions need the third.
    let mut rows = [[0; COLUMN_COUNT]; 3];
    let mut i = 0;
    while i <= input.len() {
        let current = i % 3;
        let previous = (i + 2) % 3;
        let before_previous = (i + 1) % 3;
        let mut j = 0;
        while j <= candidate.len() {
            rows[current][j] = if i == 0 || j == 0 {
                i + j
            } else {
                let is_substitution = !bytes_equal(input[i - 1], candidate[j - 1], Comparison::Variable);
                let is_transposition = i > 1
                    && j > 1
                    && bytes_equal(input[i - 1], candidate[j - 2], Comparison::Variable)
                    && bytes_equal(input[i - 2], candidate[j - 1], Comparison::Variable);
                let by_insertion_or_deletion = min(rows[previous][j], rows[current][j - 1]) + 1;
                let distance = min(by_insertion_or_deletion, rows[previous][j - 1] + is_substitution as usize);
                if is_transposition { min(distance, rows[before_previous][j - 2] + 1) } else { distance }
            };
            j += 1;
        }
        i += 1;
    }
    let distance = rows[input.len() % 3][candidate.len()];
    if distance <= max_distance && distance < input.len() { Some(distance) } else { None }
}

/// `Ord::min` is not `const`.
const fn min(left: usize, right: usize) -> usize {
    if left < right { left } else { right }
}
