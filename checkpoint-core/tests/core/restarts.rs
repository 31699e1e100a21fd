//! Restart strategies.

use std::time::Duration;

use checkpoint_core::{RestartStrategy, Restarts};

const DAY_MILLIS: u64 = 86_400_000;
/// The random number for which `exponential_delay` adds no jitter.
const NO_JITTER: f64 = 0.5;

/// Returns the restart delay in milliseconds for a failure at each of `failure_millis`. `None` means no restart.
fn compute_delays(strategy: &str, failure_millis: &[u64], random: f64) -> Vec<Option<u128>> {
    let mut restarts = Restarts::new(strategy.parse().unwrap());
    failure_millis
        .iter()
        .map(|&millis| restarts.on_failure(Duration::from_millis(millis), random).map(|delay| delay.as_millis()))
        .collect()
}

#[test]
fn matches_test_cases_of_flink() {
    /// The strategy, the failure times and the expected delays.
    type Case = (&'static str, &'static [u64], &'static [Option<u128>]);
    let cases: [Case; 11] = [
        ("none", &[0], &[None]),
        ("fixed_delay(attempts = 3, delay = 0)", &[0, 1, 2, 3], &[Some(0), Some(0), Some(0), None]),
        ("fixed_delay(attempts = 1, delay = 10s, reset_after = never)", &[0, DAY_MILLIS], &[Some(10_000), None]),
        ("fixed_delay(attempts = 0)", &[0], &[None]),
        ("failure_rate(failures = 3, within = 10s, delay = 0)", &[0; 4], &[Some(0), Some(0), Some(0), None]),
        ("failure_rate(failures = 1, within = 1ms, delay = 0)", &[0, 2, 4], &[Some(0); 3]),
        ("failure_rate(failures = 2, within = 10s, delay = 0)", &[0, 5000, 10_000], &[Some(0), Some(0), None]),
        (
            "failure_rate(failures = 2, within = 10s, delay = 0)",
            &[0, 5000, 10_001, 15_000],
            &[Some(0), Some(0), Some(0), None],
        ),
        (
            "exponential_delay(initial = 4ms, max = 300ms, multiplier = 2.3, reset_after = 8ms)",
            &[0, 5, 15],
            &[Some(4), Some(9), Some(21)],
        ),
        (
            "exponential_delay(initial = 1ms, max = 5ms, multiplier = 2, reset_after = 8ms)",
            &[0, 8, 18],
            &[Some(1), Some(2), Some(1)],
        ),
        ("exponential_delay(attempts = 2)", &[0, 400, 2000, 4000], &[Some(1000), Some(600), Some(1500), None]),
    ];
    for (strategy, failure_millis, expected) in cases {
        assert_eq!(compute_delays(strategy, failure_millis, NO_JITTER), expected, "{strategy}");
    }
}

#[test]
fn clamps_jittered_delay_between_initial_and_max() {
    let strategy = "exponential_delay(initial = 2ms, max = 7ms, multiplier = 2, jitter = 0.25)";
    assert_eq!(compute_delays(strategy, &[0, 100, 200, 300], 0.0), [2, 3, 6, 7].map(Some));
    assert_eq!(compute_delays(strategy, &[0, 100, 200, 300], 1.0), [2, 5, 7, 7].map(Some));

    // With this many failures, the unclamped delay overflows an `f64`.
    let failure_millis: Vec<u64> = (0..5000).map(|index| index * 100).collect();
    assert_eq!(compute_delays(strategy, &failure_millis, 0.0).last(), Some(&Some(7)));
}

#[test]
fn resets_fixed_delay_count_after_ten_minutes_without_failure() {
    let strategy = "fixed_delay(attempts = 1, delay = 1min)";
    assert_eq!(compute_delays(strategy, &[0, 660_000], NO_JITTER), [Some(60_000); 2]);
    assert_eq!(compute_delays(strategy, &[0, 659_999], NO_JITTER), [Some(60_000), None]);
}

#[test]
fn excludes_delays_from_failure_rate_window() {
    let strategy = r#"failure_rate(failures = 5, within = "10min", delay = "2min")"#;
    let failure_millis: Vec<u64> = (0..6).map(|index| index * 121_000).collect();
    let delays = compute_delays(strategy, &failure_millis, NO_JITTER);
    assert_eq!(delays.iter().position(Option::is_none), Some(5));
}

#[test]
fn round_trips_strategy_through_string() {
    for input in
        ["off", "fixed-delay", "failure_rate(delay = '5s',)", "exponential_delay(attempts = 9, reset_after = never)"]
    {
        let strategy: RestartStrategy = input.parse().unwrap();
        assert_eq!(strategy.to_string().parse(), Ok(strategy));
    }
}
