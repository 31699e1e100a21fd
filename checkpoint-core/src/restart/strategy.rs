//! The restart strategies and their string form.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::value::format_duration;

/// Decides whether and when a job restarts after a failure.
///
/// Its string form is like `fixed_delay(attempts = 3, delay = "60s")`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RestartStrategy {
    /// Never restarts.
    None,
    /// Restarts a limited number of times, with a constant delay.
    FixedDelay {
        /// The maximum number of consecutive restarts.
        attempts: u32,
        /// The delay before each restart.
        delay: Duration,
        /// The running time without a failure that resets the restart count. `None` never resets it, as in Flink.
        reset_after: Option<Duration>,
    },
    /// Restarts unless the failure rate exceeds a limit.
    FailureRate {
        /// The maximum number of failures in the window.
        failures: u32,
        /// The length of the sliding window. It counts running time only, and excludes the restart delays.
        within: Duration,
        /// The delay before each restart.
        delay: Duration,
    },
    /// Restarts with exponential backoff.
    ExponentialDelay {
        /// The delay before the first restart.
        initial: Duration,
        /// The maximum delay.
        max: Duration,
        /// The factor by which the delay grows after each failure.
        multiplier: f64,
        /// The maximum random deviation, as a fraction of the delay.
        jitter: f64,
        /// The running time without a failure that resets the delay to `initial`. `None` never resets it.
        reset_after: Option<Duration>,
        /// The maximum number of consecutive restarts. `None` is unlimited.
        attempts: Option<u32>,
    },
}

impl RestartStrategy {
    /// Restarts up to `attempts` times, each after `delay`. Ten minutes without a failure reset the count.
    pub const fn fixed_delay(attempts: u32, delay: Duration) -> Self {
        Self::FixedDelay { attempts, delay, reset_after: Some(Duration::from_mins(10)) }
    }

    /// Restarts after `delay`, unless more than `failures` failures occur in a window of length `within`.
    pub const fn failure_rate(failures: u32, within: Duration, delay: Duration) -> Self {
        Self::FailureRate { failures, within, delay }
    }

    /// Restarts without limit. The delay grows from `initial` to `max`, with Flink's default multiplier and jitter.
    pub const fn exponential_delay(initial: Duration, max: Duration) -> Self {
        let reset_after = Some(Duration::from_hours(1));
        Self::ExponentialDelay { initial, max, multiplier: 1.5, jitter: 0.1, reset_after, attempts: None }
    }
}

impl Display for RestartStrategy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::None => formatter.write_str("none"),
            Self::FixedDelay { attempts, delay, reset_after } => write!(
                formatter,
                r#"fixed_delay(attempts = {attempts}, delay = "{}", reset_after = "{}")"#,
                format_duration(delay),
                format_reset_after(reset_after),
            ),
            Self::FailureRate { failures, within, delay } => write!(
                formatter,
                r#"failure_rate(failures = {failures}, within = "{}", delay = "{}")"#,
                format_duration(within),
                format_duration(delay),
            ),
            Self::ExponentialDelay { initial, max, multiplier, jitter, reset_after, attempts } => {
                write!(
                    formatter,
                    "exponential_delay(initial = \"{}\", max = \"{}\", multiplier = {multiplier}, jitter = {jitter}, \
                     reset_after = \"{}\"",
                    format_duration(initial),
                    format_duration(max),
                    format_reset_after(reset_after),
                )?;
                if let Some(attempts) = attempts {
                    write!(formatter, ", attempts = {attempts}")?;
                }
                formatter.write_str(")")
            }
        }
    }
}

fn format_reset_after(reset_after: Option<Duration>) -> String {
    reset_after.map_or_else(|| "never".to_owned(), format_duration)
}
