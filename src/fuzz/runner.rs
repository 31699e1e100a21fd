//! Runs the fuzz cases of one parser, and detects panics, hangs and oversized allocations.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::{allocation, mutation};

const DEFAULT_ROUND_COUNT: u64 = 500;
/// Far longer than any case takes, even on a loaded machine.
const HANG_TIMEOUT: Duration = Duration::from_secs(120);

/// Calls `parse` with each of `samples`, and then with mutated copies of them.
///
/// `parse` returns whether it accepted the bytes. It must accept every sample.
pub(crate) fn check_parser(samples: &[impl AsRef<[u8]>], mut parse: impl FnMut(&[u8]) -> bool) {
    let samples: Vec<&[u8]> = samples.iter().map(AsRef::as_ref).collect();
    for sample in &samples {
        assert!(parse(sample), "the parser rejected the sample \"{}\"", sample.escape_ascii());
    }
    let seed = read_environment_number("FUZZ_SEED", 0);
    let round_count = read_environment_number("FUZZ_ROUNDS", DEFAULT_ROUND_COUNT);
    let test_name = thread::current().name().unwrap_or_default().to_owned();

    // The watchdog exits when `_stop_sender` is dropped, which also happens if this function panics.
    let (_stop_sender, stop_receiver) = mpsc::channel::<()>();
    let current_round = Arc::new(AtomicU64::new(0));
    thread::spawn({
        let description = format!("{test_name} with FUZZ_SEED={seed}");
        let current_round = Arc::clone(&current_round);
        move || run_watchdog(&description, &stop_receiver, &current_round)
    });

    let mut random = fastrand::Rng::with_seed(seed);
    let mut accepted_count = 0;
    for round in 0..round_count {
        current_round.store(round, Ordering::Relaxed);
        let case = mutation::generate_case(&samples, &mut random);
        let (result, oversized_bytes) =
            allocation::detect_oversized_allocation(|| catch_unwind(AssertUnwindSafe(|| parse(&case))));
        let describe_case = || format!("round {round} of FUZZ_SEED={seed}, \"{}\",", case.escape_ascii());
        let Ok(is_accepted) = result else { panic!("{} caused the panic above", describe_case()) };
        if let Some(size) = oversized_bytes {
            panic!("{} requested {size} bytes in one allocation", describe_case());
        }
        accepted_count += u64::from(is_accepted);
    }
    println!("{test_name}: {round_count} cases, {accepted_count} accepted");
}

/// Fuzzes a parser of bytes that a checksum protects.
///
/// `parse` must either reject a mutated case with `None`, or return the same value as for one of `samples`.
pub(crate) fn check_checksummed_parser<T: PartialEq>(
    samples: &[impl AsRef<[u8]>],
    mut parse: impl FnMut(&[u8]) -> Option<T>,
) {
    let valid_values: Vec<T> = samples.iter().filter_map(|sample| parse(sample.as_ref())).collect();
    check_parser(samples, |bytes| {
        let Some(value) = parse(bytes) else { return false };
        assert!(valid_values.contains(&value), "the parser did not detect corrupt input");
        true
    });
}

/// Fuzzes a parser of strings. Invalid UTF-8 in a case is replaced with U+FFFD.
pub(crate) fn check_text_parser(samples: &[impl AsRef<[u8]>], mut parse: impl FnMut(&str) -> bool) {
    check_parser(samples, |bytes| parse(&String::from_utf8_lossy(bytes)));
}

fn read_environment_number(name: &str, default: u64) -> u64 {
    let Ok(value) = std::env::var(name) else { return default };
    value.parse().unwrap_or_else(|_| panic!("{name} must be a non-negative integer, but is `{value}`"))
}

/// Aborts the process if `current_round` stays the same for [`HANG_TIMEOUT`], since nothing else can stop a thread.
fn run_watchdog(description: &str, stop_receiver: &Receiver<()>, current_round: &AtomicU64) {
    let mut previous_round = current_round.load(Ordering::Relaxed);
    while stop_receiver.recv_timeout(HANG_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
        let round = current_round.load(Ordering::Relaxed);
        if round == previous_round {
            // The test runner would capture the output of `eprintln!`, and the abort would lose it.
            let _ = writeln!(std::io::stderr(), "{description} hangs in round {round}");
            std::process::abort();
        }
        previous_round = round;
    }
}

#[test]
#[should_panic(expected = "caused the panic above")]
fn detects_unchecked_length_prefix() {
    check_parser(&[b"\x03abc"], |bytes| bytes.first().is_some_and(|&length| bytes[1..=length.into()].is_ascii()));
}

#[test]
#[should_panic(expected = "bytes in one allocation")]
fn detects_allocation_sized_by_input() {
    let allocate_buffer = |length: &[u8; 4]| Vec::<u8>::with_capacity(u32::from_le_bytes(*length) as usize >> 4);
    check_parser(&[b"\x03\0\0\0abc"], |bytes| std::hint::black_box(bytes.first_chunk().map(allocate_buffer)).is_some());
}

#[test]
#[should_panic(expected = "caused the panic above")]
fn detects_weak_checksum() {
    check_checksummed_parser(&[b"abab"], |bytes| {
        (bytes.iter().fold(0, |sum, byte| sum ^ byte) == 0).then(|| bytes.to_vec())
    });
}
