//! Converts a restart strategy into Flink's keys and values.

use std::fmt::Display;
use std::time::Duration;

use super::builder::{ExportBuilder, format_flink_duration};
use crate::flink_conf::RESTART_ARGUMENTS;
use crate::options::MAX_DURATION;
use crate::restart::RestartStrategy;

/// Represents an unlimited count, for which Flink has no syntax.
const UNLIMITED_COUNT: u32 = i32::MAX.unsigned_abs();

pub(super) fn add_restart_strategy(export: &mut ExportBuilder, strategy: RestartStrategy) {
    match strategy {
        RestartStrategy::None => add_strategy_entries(export, "none", &[]),
        RestartStrategy::FixedDelay { attempts, delay, reset_after } => {
            if let Some(reset_after) = reset_after.map(format_flink_duration) {
                let comment =
                    format!("`reset_after` ({reset_after}) has no equivalent: Flink never resets the restart count.");
                export.add_comment("restart", comment);
            }
            add_fixed_delay(export, attempts, delay);
        }
        RestartStrategy::FailureRate { failures, within, delay } => add_failure_rate(export, failures, within, delay),
        RestartStrategy::ExponentialDelay { max, attempts, .. } if export.version < (1, 13) => {
            let comment = "This release has no exponential delay, so every restart uses the maximum delay.";
            export.add_comment("restart", comment);
            add_fixed_delay(export, attempts.unwrap_or(UNLIMITED_COUNT), max);
        }
        RestartStrategy::ExponentialDelay { initial, max, multiplier, jitter, reset_after, attempts } => {
            let initial = format_flink_duration(initial);
            let max = format_flink_duration(max);
            // Flink has no syntax for "never".
            let reset_after = format_flink_duration(reset_after.unwrap_or(MAX_DURATION));
            let mut arguments: Vec<(&str, &dyn Display)> = vec![
                ("initial", &initial),
                ("max", &max),
                ("multiplier", &multiplier),
                ("jitter", &jitter),
                ("reset_after", &reset_after),
            ];
            match &attempts {
                Some(attempts) if export.version >= (1, 19) => arguments.push(("attempts", attempts)),
                Some(attempts) => {
                    let comment =
                        format!("`attempts` ({attempts}) has no equivalent in this release, which always restarts.");
                    export.add_comment("restart", comment);
                }
                None => {}
            }
            add_strategy_entries(export, "exponential-delay", &arguments);
        }
    }
}

fn add_fixed_delay(export: &mut ExportBuilder, attempts: u32, delay: Duration) {
    add_strategy_entries(export, "fixed-delay", &[("attempts", &attempts), ("delay", &format_flink_duration(delay))]);
}

fn add_failure_rate(export: &mut ExportBuilder, mut failures: u32, within: Duration, delay: Duration) {
    let window = format_flink_duration(within.saturating_add(delay.saturating_mul(failures)));
    if !delay.is_zero() {
        let within = format_flink_duration(within);
        let comment =
            format!("Flink's window includes the delays, so it is `within` ({within}) plus {failures} of them.");
        export.add_comment("restart", comment);
    }
    if export.version == (1, 10) {
        let comment = "This release fails the job on reaching its limit of failures, so the limit is one higher.";
        export.add_comment("restart", comment);
        failures = (failures + 1).min(UNLIMITED_COUNT);
    }
    let delay = format_flink_duration(delay);
    add_strategy_entries(export, "failure-rate", &[("failures", &failures), ("within", &window), ("delay", &delay)]);
}

/// Adds the entries that select `flink_strategy` and set its `arguments`, which have this crate's argument names.
fn add_strategy_entries(export: &mut ExportBuilder, flink_strategy: &str, arguments: &[(&str, &dyn Display)]) {
    export.add_setting("restart", flink_strategy);
    for argument in RESTART_ARGUMENTS.iter().filter(|argument| argument.strategy == flink_strategy) {
        if let Some((_, value)) = arguments.iter().find(|&&(name, _)| name == argument.name) {
            export.add_entry("restart", &argument.flink_key(), value);
        }
    }
}
