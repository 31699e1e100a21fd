//! Differential test of the duration and size parsers against Flink's, on generated inputs.

use checkpoint_core::{Size, parse_duration};
use fastrand::Rng;

use crate::jvm::{FLINK_1, FLINK_2, Flink};

const INPUT_COUNT: usize = 20_000;

const UNITS: &str = "d day days h hour hours min m minute minutes mins s sec secs second seconds ms milli millis \
    millisecond milliseconds µs μs us micro micros microsecond microseconds ns nano nanos nanosecond nanoseconds \
    w week y hr hrs b bytes byte k kb kib kibibytes kibibyte kilobytes mb mib mebibytes megabytes g gb gib gibibytes \
    t tb tib tebibytes p pb";

fn choose_string<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn generate_number(rng: &mut Rng) -> String {
    let edge_cases = ["0", "00", "007", "", "-1", "+1", "-0", "1.5", "1,5", "1.", ".5", "1e3", "1_000", "３"];
    match rng.u8(..10) {
        0 => choose_string(rng, &edge_cases).to_owned(),
        // Within 1 of the value at which a unit overflows `i64`.
        1 | 2 => {
            let factors = [1, 1 << 10, 1 << 20, 1 << 30, 1 << 40, 1000, 60_000, 3_600_000, 86_400_000];
            (i64::MAX as u128 / factors[rng.usize(..factors.len())] + rng.u128(..3) - 1).to_string()
        }
        3 => (rng.u128(..) >> rng.u32(..128)).to_string(),
        _ => rng.u32(..100_000).to_string(),
    }
}

fn generate_number_with_unit(rng: &mut Rng) -> String {
    let units: Vec<&str> = UNITS.split(' ').chain([""; 4]).collect();
    let whitespace = ["", "", "", "", " ", "  ", "\t"];
    let prefix = choose_string(rng, &whitespace);
    let separator = choose_string(rng, &whitespace);
    let suffix = choose_string(rng, &whitespace);
    format!("{prefix}{}{separator}{}{suffix}", generate_number(rng), choose_string(rng, &units))
}

fn generate_iso_8601_duration(rng: &mut Rng) -> String {
    let mut duration = choose_string(rng, &["P", "P", "P", "P", "P", "P", "-P", "+P"]).to_owned();
    for designator in ["D", "T", "H", "M", "S"] {
        match designator {
            "T" if rng.u8(..8) > 0 => duration += designator,
            "S" if rng.bool() => duration += &format!("{}.{}S", rng.u8(..), rng.u64(..) >> rng.u32(24..64)),
            "D" | "H" | "M" | "S" if rng.bool() => duration += &(generate_number(rng) + designator),
            _ => {}
        }
    }
    duration
}

fn generate_input(rng: &mut Rng) -> String {
    let input = match rng.u8(..10) {
        0 | 1 => generate_iso_8601_duration(rng),
        2 => generate_number_with_unit(rng) + &generate_number_with_unit(rng),
        _ => generate_number_with_unit(rng),
    };
    match rng.u8(..6) {
        0 => input.to_ascii_uppercase(),
        1 => input.chars().map(|c| if rng.bool() { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() }).collect(),
        _ => input,
    }
}

fn is_number_without_unit(input: &str) -> bool {
    input.trim().bytes().all(|byte| byte.is_ascii_digit())
}

fn count_leading_digits(input: &str) -> usize {
    input.bytes().take_while(u8::is_ascii_digit).count()
}

/// Returns whether `docs/mixed-fleets.md` lists this difference. The results are nanoseconds, or `None` for an error.
fn is_documented_duration_difference(flink: Flink, input: &str, actual: Option<u128>, expected: Option<u128>) -> bool {
    let input = input.trim();
    let is_iso_8601 = input.trim_start_matches(['+', '-']).starts_with(['P', 'p']);
    match (actual, expected) {
        (None, Some(nanos)) if nanos > i64::MAX as u128 * 1_000_000 => true,
        (None, Some(_)) if is_iso_8601 => input.contains(['+', '-']) || input.ends_with('t'),
        (None, Some(_)) => is_number_without_unit(input),
        (Some(_), None) if is_iso_8601 => {
            flink == FLINK_1 || input.split(['.', ',']).nth(1).map(count_leading_digits) > Some(9)
        }
        (Some(_), None) => flink == FLINK_1 && input[..count_leading_digits(input)].parse::<i64>().is_err(),
        _ => false,
    }
}

/// Returns whether `docs/mixed-fleets.md` lists this difference. The results are bytes, or `None` for an error.
fn is_documented_size_difference(input: &str, actual: Option<u128>, expected: Option<u128>) -> bool {
    match (actual, expected) {
        (None, Some(_)) => is_number_without_unit(input),
        (Some(_), None) => input.trim().to_ascii_lowercase().ends_with("ib"),
        _ => false,
    }
}

fn assert_parsers_match(flink: Flink) {
    let mut rng = Rng::with_seed(1);
    let inputs: Vec<String> = (0..INPUT_COUNT).map(|_| generate_input(&mut rng)).collect();
    let flink_results = flink.run_program("ParseUnits", &[], &(inputs.join("\n") + "\n")).stdout;
    assert_eq!(flink_results.lines().count(), INPUT_COUNT);

    let mut differences = Vec::new();
    let mut valid_duration_count = 0;
    let mut valid_size_count = 0;
    for (input, flink_result) in inputs.iter().zip(flink_results.lines()) {
        let (flink_nanos, flink_bytes) = flink_result.split_once(' ').unwrap();

        let actual = parse_duration(input).ok().map(|duration| duration.as_nanos());
        let expected = flink_nanos.parse().ok();
        valid_duration_count += usize::from(actual.is_some() && actual == expected);
        if actual != expected && !is_documented_duration_difference(flink, input, actual, expected) {
            differences.push(format!("{input:?}: parsed as {actual:?} ns, but as {expected:?} by Flink"));
        }

        let actual = input.parse::<Size>().ok().map(|size| size.bytes().into());
        let expected = flink_bytes.parse().ok();
        valid_size_count += usize::from(actual.is_some() && actual == expected);
        if actual != expected && !is_documented_size_difference(input, actual, expected) {
            differences.push(format!("{input:?}: parsed as {actual:?} bytes, but as {expected:?} by Flink"));
        }
    }
    assert!(
        differences.is_empty(),
        "{} differences: {:#?}",
        differences.len(),
        &differences[..differences.len().min(30)]
    );
    assert!(
        valid_duration_count.min(valid_size_count) > INPUT_COUNT / 10,
        "only {valid_duration_count} durations and {valid_size_count} sizes were valid"
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn parses_durations_and_sizes_like_flink_1() {
    assert_parsers_match(FLINK_1);
}

#[test]
#[ignore = "needs Java and Maven"]
fn parses_durations_and_sizes_like_flink_2() {
    assert_parsers_match(FLINK_2);
}
