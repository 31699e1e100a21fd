//! Parses and formats durations and sizes in Flink's grammar: digits, optional spaces and a case-insensitive unit.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use super::bad_value::BadValue;
use crate::key::find_closest_match;

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// The units of one kind of quantity. Amounts are in the base unit, which is nanoseconds or bytes.
struct UnitTable {
    /// The name of the quantity in error messages.
    quantity_name: &'static str,
    /// The factor and labels of each unit, from largest to smallest. Formatting uses the first label.
    units: &'static [(u128, &'static [&'static str])],
    /// The units that error messages list.
    common_units: &'static str,
    /// The unit of zero and of the examples in error messages.
    example_unit: &'static str,
    /// The unit that Flink assumes for a number without one.
    flink_default_unit: &'static str,
    /// Flink stores milliseconds and bytes in a Java `long`.
    max_amount: u128,
}

const DURATION_UNITS: UnitTable = UnitTable {
    quantity_name: "duration",
    units: &[
        (86_400 * NANOS_PER_SECOND, &["d", "day", "days"]),
        (3_600 * NANOS_PER_SECOND, &["h", "hour", "hours"]),
        (60 * NANOS_PER_SECOND, &["min", "m", "minute", "minutes"]),
        (NANOS_PER_SECOND, &["s", "sec", "secs", "second", "seconds"]),
        (1_000_000, &["ms", "milli", "millis", "millisecond", "milliseconds"]),
        (1_000, &["µs", "micro", "micros", "microsecond", "microseconds"]),
        (1, &["ns", "nano", "nanos", "nanosecond", "nanoseconds"]),
    ],
    common_units: "`ms`, `s`, `min`, `h` or `d`",
    example_unit: "s",
    flink_default_unit: "ms",
    max_amount: i64::MAX as u128 * 1_000_000,
};

const SIZE_UNITS: UnitTable = UnitTable {
    quantity_name: "size",
    units: &[
        (1 << 40, &["tb", "t", "tib", "tebibytes"]),
        (1 << 30, &["gb", "g", "gib", "gibibytes"]),
        (1 << 20, &["mb", "m", "mib", "mebibytes"]),
        (1 << 10, &["kb", "k", "kib", "kibibytes"]),
        (1, &["b", "bytes"]),
    ],
    common_units: "`b`, `kb`, `mb`, `gb` or `tb`",
    example_unit: "mb",
    flink_default_unit: "b",
    max_amount: i64::MAX as u128,
};

impl UnitTable {
    fn find_factor(&self, label: &str) -> Option<u128> {
        let label = label.to_lowercase();
        self.units.iter().find(|(_, labels)| labels.contains(&label.as_str())).map(|&(factor, _)| factor)
    }

    /// Parses an integer and a unit into an amount.
    fn parse(&self, input: &str) -> Result<u128, BadValue> {
        let input = input.trim();
        let (digits, unit) = split_leading_digits(input);
        let unit = unit.trim_start();
        if digits.is_empty() || !unit.chars().all(char::is_alphabetic) {
            return Err(self.syntax_error(input));
        }
        if unit.is_empty() {
            let is_zero = digits.bytes().all(|digit| digit == b'0');
            return if is_zero { Ok(0) } else { Err(self.missing_unit_error(input)) };
        }
        let factor = self.find_factor(unit).ok_or_else(|| self.unknown_unit_error(digits, unit))?;
        match digits.parse::<u128>().ok().and_then(|number| number.checked_mul(factor)) {
            Some(amount) if amount <= self.max_amount => Ok(amount),
            _ => Err(self.overflow_error(input)),
        }
    }

    /// Parses a compound or fractional amount such as `1h30m` or `1.5s`. It is used only to suggest a valid spelling.
    fn parse_compound(&self, input: &str) -> Option<u128> {
        let mut rest = input;
        let mut total = None;
        while !rest.is_empty() {
            let (number, tail) = rest.split_at(rest.find(char::is_alphabetic)?);
            let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
            let amount = multiply_decimal(number.trim(), self.find_factor(unit)?)?;
            total = Some(amount.checked_add(total.unwrap_or(0))?);
            rest = tail;
        }
        total
    }

    /// Formats `amount` in the largest unit that divides it.
    fn format(&self, amount: u128) -> String {
        match self.units.iter().find(|(factor, _)| amount.is_multiple_of(*factor)) {
            Some((factor, labels)) if amount > 0 => format!("{}{}", amount / factor, labels[0]),
            _ => format!("0{}", self.example_unit),
        }
    }

    fn syntax_error(&self, input: &str) -> BadValue {
        let Self { quantity_name, example_unit, .. } = self;
        let message = if input.is_empty() {
            format!("the {quantity_name} is empty")
        } else {
            format!("`{input}` is not a {quantity_name}")
        };
        let help = match self.parse_compound(input) {
            Some(amount) => format!("use an integer and one unit: `{}`", self.format(amount)),
            None => format!("use an unsigned integer and a unit, such as `30{example_unit}`"),
        };
        BadValue::new(message).help(help)
    }

    fn missing_unit_error(&self, digits: &str) -> BadValue {
        let Self { common_units, example_unit, flink_default_unit, .. } = self;
        BadValue::new(format_args!("`{digits}` has no unit")).help(format_args!(
            "write `{digits}{example_unit}` or `{digits}{flink_default_unit}`; the units are {common_units}"
        ))
    }

    fn unknown_unit_error(&self, digits: &str, unit: &str) -> BadValue {
        let Self { quantity_name, common_units, example_unit, .. } = self;
        // By edit distance, `us` is closest to `s`, but it means microseconds.
        let suggestion = if unit == "us" {
            self.find_factor("µs").map(|_| "micros")
        } else {
            find_closest_match(unit, self.units.iter().flat_map(|(_, labels)| labels.iter().copied()))
        };
        let help = match suggestion {
            Some(suggestion) => format!("did you mean `{digits}{suggestion}`? The units are {common_units}"),
            None => format!("use {common_units}, as in `{digits}{example_unit}`"),
        };
        BadValue::new(format_args!("unknown unit `{unit}` in a {quantity_name}")).help(help)
    }

    fn overflow_error(&self, input: &str) -> BadValue {
        BadValue::new(format_args!("`{input}` is too large for a {}", self.quantity_name))
            .help("use a smaller number or unit")
    }
}

fn split_leading_digits(input: &str) -> (&str, &str) {
    input.split_at(input.find(|c: char| !c.is_ascii_digit()).unwrap_or(input.len()))
}

/// Multiplies the unsigned decimal `number` by `factor`, rounding down. Returns `None` on a syntax error or overflow.
fn multiply_decimal(number: &str, factor: u128) -> Option<u128> {
    let (integer_part, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = format!("{integer_part}{fraction}");
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let numerator = digits.parse::<u128>().ok()?.checked_mul(factor)?;
    let denominator = 10_u128.checked_pow(u32::try_from(fraction.len()).ok()?)?;
    Some(numerator / denominator)
}

/// Parses an ISO 8601 duration, such as `P2DT3H4M`, into nanoseconds. Only the seconds may have a fraction.
fn parse_iso8601_nanos(input: &str) -> Option<u128> {
    let components = input.strip_prefix(['P', 'p'])?.to_ascii_uppercase().replace(',', ".");
    if components.is_empty() || components.ends_with('T') {
        return None;
    }
    let (date, time) = components.split_once('T').unwrap_or((&components, ""));
    let mut nanos = 0;
    if !date.is_empty() {
        let days = date.strip_suffix('D').filter(|days| !days.contains('.'))?;
        nanos = multiply_decimal(days, 86_400 * NANOS_PER_SECOND)?;
    }
    let mut rest = time;
    for (designator, seconds) in [('H', 3_600), ('M', 60), ('S', 1)] {
        if let Some((number, tail)) = rest.split_once(designator) {
            if number.starts_with('.') || (designator != 'S' && number.contains('.')) {
                return None;
            }
            nanos = nanos.checked_add(multiply_decimal(number, seconds * NANOS_PER_SECOND)?)?;
            rest = tail;
        }
    }
    rest.is_empty().then_some(nanos)
}

/// Parses a duration such as `3s`, `10 min` or `PT20.5S`. Every number except zero needs a unit.
///
/// ```
/// use checkpoint_core::parse_duration;
///
/// assert_eq!(parse_duration("2 min")?.as_secs(), 120);
/// assert!(parse_duration("3000").is_err());
/// # Ok::<(), checkpoint_core::BadValue>(())
/// ```
pub fn parse_duration(input: &str) -> Result<Duration, BadValue> {
    let input = input.trim();
    let nanos = match parse_iso8601_nanos(input) {
        Some(nanos) if nanos > DURATION_UNITS.max_amount => return Err(DURATION_UNITS.overflow_error(input)),
        Some(nanos) => nanos,
        None => DURATION_UNITS.parse(input)?,
    };
    Ok(Duration::from_nanos_u128(nanos))
}

/// Formats `duration` in the largest unit that divides it, so that [`parse_duration`] returns the same value.
pub fn format_duration(duration: Duration) -> String {
    DURATION_UNITS.format(duration.as_nanos())
}

/// A number of bytes, written like `512mb` or `1 GiB`. Every unit is a power of 1024.
///
/// ```
/// # use checkpoint_core::Size;
/// assert_eq!("2kb".parse(), Ok(Size(2048)));
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub u64);

impl Size {
    /// Returns the number of bytes.
    pub fn bytes(self) -> u64 {
        self.0
    }
}

impl FromStr for Size {
    type Err = BadValue;

    fn from_str(input: &str) -> Result<Self, BadValue> {
        SIZE_UNITS.parse(input).map(|bytes| Self(bytes as u64))
    }
}

impl Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&SIZE_UNITS.format(self.0.into()))
    }
}
