//! Parses a restart strategy from its name and arguments.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::time::Duration;

use super::strategy::RestartStrategy;
use crate::value::{BadValue, format_duration, parse_duration, scalar};

/// Each strategy with its default arguments, and its canonical name followed by Flink's aliases.
const STRATEGIES: [(RestartStrategy, &[&str]); 4] = [
    (RestartStrategy::None, &["none", "off", "disable"]),
    (RestartStrategy::fixed_delay(3, Duration::from_mins(1)), &["fixed_delay"]),
    (RestartStrategy::failure_rate(5, Duration::from_mins(10), Duration::from_mins(2)), &["failure_rate"]),
    (RestartStrategy::exponential_delay(Duration::from_secs(1), Duration::from_mins(1)), &["exponential_delay"]),
];

impl RestartStrategy {
    /// Builds a strategy from its `name` and `(argument, value)` pairs. An omitted argument has its default value.
    ///
    /// Returns all errors, each with the index of the invalid argument, or with `None` if `name` is invalid.
    pub fn from_parts(name: &str, arguments: &[(&str, &str)]) -> Result<Self, Vec<(Option<usize>, BadValue)>> {
        let mut strategy =
            scalar::parse_choice("restart strategy", name, &STRATEGIES).map_err(|error| vec![(None, error)])?;
        let mut errors = Vec::new();
        let mut given_names = BTreeSet::new();
        for (index, &(argument, value)) in arguments.iter().enumerate() {
            if !given_names.insert(argument) {
                let error = BadValue::new(format_args!("`{argument}` is given twice")).help("keep one");
                errors.push((Some(index), error));
            } else if let Err(mut error) = strategy.set_argument(argument, value) {
                if strategy.argument_names().contains(&argument) {
                    error.message = format!("in `{argument}`, {}", error.message);
                }
                errors.push((Some(index), error));
            }
        }
        if errors.is_empty()
            && let Self::ExponentialDelay { initial, max, .. } = strategy
            && initial > max
        {
            let message =
                format!("`initial` ({}) is longer than `max` ({})", format_duration(initial), format_duration(max));
            let index = arguments.iter().rposition(|&(argument, _)| matches!(argument, "initial" | "max"));
            errors.push((index, BadValue::new(message).help("shorten `initial` or raise `max`")));
        }
        if errors.is_empty() { Ok(strategy) } else { Err(errors) }
    }

    /// Returns every strategy with its default arguments.
    pub(crate) fn with_default_arguments() -> [Self; 4] {
        STRATEGIES.map(|(strategy, _)| strategy)
    }

    /// Returns the names of the arguments that this strategy accepts.
    pub fn argument_names(&self) -> &'static [&'static str] {
        match self {
            Self::None => &[],
            Self::FixedDelay { .. } => &["attempts", "delay", "reset_after"],
            Self::FailureRate { .. } => &["failures", "within", "delay"],
            Self::ExponentialDelay { .. } => &["initial", "max", "multiplier", "jitter", "reset_after", "attempts"],
        }
    }

    fn set_argument(&mut self, argument: &str, value: &str) -> Result<(), BadValue> {
        let argument_names = self.argument_names();
        match (self, argument) {
            (Self::FixedDelay { attempts, .. }, "attempts") => *attempts = parse_count(value, 0)?,
            (Self::FixedDelay { delay, .. } | Self::FailureRate { delay, .. }, "delay") => {
                *delay = parse_duration(value)?;
            }
            (Self::FixedDelay { reset_after, .. } | Self::ExponentialDelay { reset_after, .. }, "reset_after") => {
                let is_never = value.trim().eq_ignore_ascii_case("never");
                *reset_after = if is_never { None } else { Some(parse_positive_duration(value)?) };
            }
            (Self::FailureRate { failures, .. }, "failures") => *failures = parse_count(value, 1)?,
            (Self::FailureRate { within, .. }, "within") => *within = parse_positive_duration(value)?,
            (Self::ExponentialDelay { initial, .. }, "initial") => *initial = parse_positive_duration(value)?,
            (Self::ExponentialDelay { max, .. }, "max") => *max = parse_positive_duration(value)?,
            (Self::ExponentialDelay { attempts, .. }, "attempts") => *attempts = Some(parse_count(value, 1)?),
            (Self::ExponentialDelay { multiplier, .. }, "multiplier") => *multiplier = parse_multiplier(value)?,
            (Self::ExponentialDelay { jitter, .. }, "jitter") => *jitter = parse_jitter(value)?,
            (Self::None, _) => return Err(BadValue::new("`none` takes no arguments").help("write `none` alone")),
            _ => return Err(BadValue::unknown_choice("argument", argument, argument_names)),
        }
        Ok(())
    }
}

/// Parses a count of at least `min` that fits in a Java `int`, as Flink requires.
fn parse_count(input: &str, min: u32) -> Result<u32, BadValue> {
    scalar::parse_integer(input, min..=i32::MAX.unsigned_abs())
}

fn parse_positive_duration(input: &str) -> Result<Duration, BadValue> {
    let duration = parse_duration(input)?;
    if duration < Duration::from_millis(1) {
        return Err(BadValue::new(format_args!("`{input}` is too short")).help("use at least `1ms`"));
    }
    Ok(duration)
}

fn parse_multiplier(input: &str) -> Result<f64, BadValue> {
    let multiplier = scalar::parse_float(input)?;
    if multiplier <= 1.0 {
        return Err(BadValue::new(format_args!("`{input}` does not increase the delay"))
            .help("use a number above 1, such as `1.5`, or `fixed_delay`"));
    }
    Ok(multiplier)
}

fn parse_jitter(input: &str) -> Result<f64, BadValue> {
    let jitter = scalar::parse_float(input)?;
    if !(0.0..=1.0).contains(&jitter) {
        return Err(BadValue::new(format_args!("`{input}` is out of range"))
            .help("use a fraction of the delay from 0 to 1, such as `0.1`"));
    }
    Ok(jitter)
}

impl FromStr for RestartStrategy {
    type Err = BadValue;

    fn from_str(input: &str) -> Result<Self, BadValue> {
        let syntax_error = || {
            BadValue::new(format_args!("`{input}` is not a restart strategy"))
                .help(r#"write it like `fixed_delay(attempts = 3, delay = "60s")`"#)
        };
        let (name, argument_list) = match input.trim().split_once('(') {
            Some((name, rest)) => (name, rest.strip_suffix(')').ok_or_else(syntax_error)?),
            None => (input, ""),
        };
        let mut arguments = Vec::new();
        for assignment in argument_list.split(',').filter(|assignment| !assignment.trim().is_empty()) {
            let (argument, value) = assignment.split_once('=').ok_or_else(syntax_error)?;
            arguments.push((argument.trim(), value.trim().trim_matches(['"', '\''])));
        }
        Self::from_parts(name, &arguments).map_err(|mut errors| errors.swap_remove(0).1)
    }
}
