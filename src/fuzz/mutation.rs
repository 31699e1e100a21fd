//! Generates fuzz cases by mutating valid samples.

use std::ops::Range;

use fastrand::Rng;

/// A case of this size can nest deeply enough to overflow the stack of any parser that has no depth limit.
pub(super) const MAX_CASE_BYTES: usize = 128 << 10;

/// Characters that text parsers treat specially, and multi-byte characters that they might split.
const SPECIAL_CHARACTERS: &str = "\0\t\n\r !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~µİß订＝\u{a0}\u{85}\u{feff}\u{2028}😀";
/// Numbers at and beyond the limits of the numeric types.
const BOUNDARY_NUMBERS: [&str; 12] = [
    "0",
    "-1",
    "0.5",
    "65536",
    "2147483648",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "340282366920938463463374607431768211456",
    "1e999",
    "NaN",
];
/// Extreme length prefixes: fixed-width, LEB128, and MessagePack.
const BOUNDARY_LENGTHS: [&[u8]; 9] = [
    b"\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\x7f\xff\xff\x7f",
    b"\0\0\0\0",
    b"\xff\xff\xff\xff\x03",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\xc6\x7f\xff\xff\xff",
    b"\xdb\x7f\xff\xff\xff",
    b"\xdd\x7f\xff\xff\xff",
    b"\xdf\x7f\xff\xff\xff",
];

/// Chooses one of `samples` and applies one to four random mutations to it.
pub(super) fn generate_case(samples: &[&[u8]], random: &mut Rng) -> Vec<u8> {
    let mut bytes = random.choice(samples).unwrap().to_vec();
    let mutation_count = [1, 1, 2, 4][random.usize(..4)];
    for _ in 0..mutation_count {
        let (range, replacement) = choose_mutation(&bytes, samples, random);
        bytes = [&bytes[..range.start], &replacement, &bytes[range.end..]].concat();
        bytes.truncate(MAX_CASE_BYTES);
    }
    bytes
}

/// Returns a range of `bytes` and its replacement.
fn choose_mutation(bytes: &[u8], samples: &[&[u8]], random: &mut Rng) -> (Range<usize>, Vec<u8>) {
    let range = choose_range(bytes, random);
    let offset = range.start;
    let overwrite_with =
        |replacement: &[u8]| (offset..bytes.len().min(offset + replacement.len()), replacement.to_vec());
    match random.u8(..64) {
        // Flip one bit.
        0..8 => overwrite_with(&[bytes.get(offset).unwrap_or(&0) ^ 1 << random.u8(..8)]),
        8..12 => overwrite_with(&[random.u8(..)]),
        12..18 => overwrite_with(random.choice(BOUNDARY_LENGTHS).unwrap()),
        // Delete the range.
        18..26 => (range, Vec::new()),
        // Truncate.
        26..29 => (offset..bytes.len(), Vec::new()),
        29..42 => {
            let character = SPECIAL_CHARACTERS.chars().nth(random.usize(..SPECIAL_CHARACTERS.chars().count())).unwrap();
            (if random.bool() { range } else { offset..offset }, character.to_string().into())
        }
        42..50 => (find_next_digits(bytes, offset), random.choice(BOUNDARY_NUMBERS).unwrap().into()),
        // Splice in a part of any sample.
        50..58 => {
            let sample = random.choice(samples).unwrap();
            (if random.bool() { range } else { offset..offset }, sample[choose_range(sample, random)].to_vec())
        }
        // Repeat the range a few times.
        58..63 => (offset..offset, bytes[range].repeat(random.usize(1..4))),
        // Repeat the range many times, which produces deep nesting.
        _ => {
            let repeat_count = (MAX_CASE_BYTES / range.len().max(1)) >> random.u8(1..8);
            (offset..offset, bytes[range].repeat(repeat_count))
        }
    }
}

/// Returns a random range of `bytes`, with a bias toward short ranges.
fn choose_range(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let start = random.usize(..=bytes.len());
    let max_length = 1 << random.u8(..7);
    start..bytes.len().min(start + random.usize(1..=max_length))
}

/// Returns the first range of ASCII digits at or after `offset`, or the empty range at `offset` if there is none.
fn find_next_digits(bytes: &[u8], offset: usize) -> Range<usize> {
    let start = offset + bytes[offset..].iter().position(u8::is_ascii_digit).unwrap_or(0);
    start..start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}
