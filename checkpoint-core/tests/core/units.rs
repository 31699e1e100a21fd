//! Parsing and formatting durations and sizes.

use std::time::Duration;

use checkpoint_core::{Size, format_duration, parse_duration};

use crate::support::assert_contains_all;

#[test]
fn parses_durations_in_flink_grammar() {
    for (input, expected) in [
        ("424562 ns", Duration::from_nanos(424_562)),
        ("565731µs", Duration::from_micros(565_731)),
        (" 155 ms ", Duration::from_millis(155)),
        ("667766secs", Duration::from_secs(667_766)),
        ("7657623 min", Duration::from_mins(7_657_623)),
        ("987654days", Duration::from_hours(987_654 * 24)),
        ("1 MIN", Duration::from_mins(1)),
        ("2m", Duration::from_mins(2)),
        ("0", Duration::ZERO),
        ("PT20.345S", Duration::from_millis(20_345)),
        ("P2DT3H4M", Duration::from_mins(3064)),
    ] {
        assert_eq!(parse_duration(input), Ok(expected), "{input}");
    }
    let too_large = format!("1{} ms", "0".repeat(32));
    for input in [
        "",
        "  ",
        "16 gjah",
        "16 16 17 18 ms",
        "-100 ms",
        "+1s",
        "5mins",
        "5us",
        "P",
        "PT",
        "PT1.5M",
        "P1Y",
        &too_large,
    ] {
        assert!(parse_duration(input).is_err(), "{input}");
    }
}

#[test]
fn parses_size_units_as_powers_of_1024() {
    for (input, expected_bytes) in [
        ("1234 bytes", 1234),
        ("667766k", 667_766 << 10),
        ("7657623 mb", 7_657_623 << 20),
        ("987654gibibytes", 987_654 << 30),
        ("1234567 tb", 1_234_567 << 40),
        ("1 G", 1 << 30),
        ("512MiB", 512 << 20),
    ] {
        assert_eq!(input.parse(), Ok(Size(expected_bytes)), "{input}");
    }
    for input in ["", "1234", "16 gjah", "-100 bytes", "100000000000000 tb", "1.5gb"] {
        assert!(input.parse::<Size>().is_err(), "{input}");
    }
}

#[test]
fn suggests_valid_spelling_for_invalid_quantity() {
    let format_error = |input: &str| parse_duration(input).unwrap_err().to_string();
    assert_contains_all(&format_error("3000"), &["has no unit", "`3000ms`"]);
    assert_contains_all(&format_error("1h30m"), &["`90min`"]);
    assert_contains_all(&format_error("1.5s"), &["`1500ms`"]);
    assert_contains_all(&format_error("5 mins"), &["`5min`"]);
    assert_contains_all(&"1.5gb".parse::<Size>().unwrap_err().to_string(), &["`1536mb`"]);
}

#[test]
fn round_trips_random_durations_and_sizes() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let duration = Duration::from_nanos(rng.u64(..100_000) * 10_u64.pow(rng.u32(..14)));
        assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
        let size = Size(rng.u64(..100_000) << rng.u32(..45));
        assert_eq!(size.to_string().parse(), Ok(size));
    }
}
