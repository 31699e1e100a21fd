//! A deterministic simulation of the checkpoint protocol. It runs the real fencing, commit, garbage collection and
//! publishing code against simulated stores with injected faults.
//!
//! A *schedule* is one simulated history, which its seed determines. Adding, removing or reordering a call of
//! `fastrand` changes the schedule of every seed, including the seeds that tests and docs name.
//!
//! `scripts/simulate` runs many more schedules than `cargo test` does. See `docs/project-tests.md`.

mod attempt;
#[cfg(feature = "kafka")]
mod broker;
mod command;
mod fault_rates;
mod faults;
mod job;
mod oracle;
mod record;
mod run;
mod schedule;
mod store;
mod tasks;
mod types;
mod workers;
mod world;

use std::ops::Range;

use self::schedule::run_schedule;
use crate::checkpoint::ProtocolRule;

const DEFAULT_SCHEDULE_COUNT: u64 = 2000;
/// The test stops after this many failed schedules.
const MAX_FAILURE_COUNT: usize = 10;
/// The number of lines from the end of the trace that a failure prints.
const TRACE_TAIL_LINE_COUNT: usize = 60;
/// One of this many schedules must fail when a rule is disabled.
const MAX_DETECTION_SCHEDULE_COUNT: u64 = 5000;

fn read_environment_number(name: &str, default: u64) -> u64 {
    let Ok(value) = std::env::var(name) else { return default };
    value.parse().unwrap_or_else(|_| panic!("{name} must be a non-negative integer, but is `{value}`"))
}

/// Lazily runs the schedules of `seeds`, and yields the seed and the message of each one that fails.
fn find_failures(seeds: Range<u64>) -> impl Iterator<Item = (u64, String)> {
    seeds.filter_map(|seed| Some((seed, run_schedule(seed, false).failure?)))
}

#[test]
fn preserves_invariants_in_every_schedule() {
    let schedule_count = read_environment_number("SIMULATE_COUNT", DEFAULT_SCHEDULE_COUNT);
    let first_seed = read_environment_number("SIMULATE_SEED", 0);
    if schedule_count == 1 {
        for line in run_schedule(first_seed, true).trace {
            println!("{line}");
        }
    }
    let failures: Vec<_> = find_failures(first_seed..first_seed + schedule_count).take(MAX_FAILURE_COUNT).collect();
    if let Some((seed, _)) = failures.first() {
        let trace = run_schedule(*seed, true).trace;
        let trace_tail = trace[trace.len().saturating_sub(TRACE_TAIL_LINE_COUNT)..].join("\n");
        let summary: String = failures.iter().map(|(seed, failure)| format!("seed {seed}: {failure}\n")).collect();
        panic!(
            "{trace_tail}\n\n{summary}The end of the trace of seed {seed} is above. For the full trace, run: \
             scripts/simulate 1 {seed}"
        );
    }
    println!("{schedule_count} schedules from seed {first_seed} preserved every invariant");
}

/// In these schedules, the write of a staged file times out, and takes effect after a retry has published the file.
#[test]
#[cfg(feature = "kafka")]
fn publishes_staged_file_once_despite_delayed_write() {
    for seed in [15576, 38862, 44153, 61603, 70054] {
        assert_eq!(run_schedule(seed, false).failure, None, "seed {seed}");
    }
}

#[test]
fn produces_same_trace_for_same_seed() {
    for seed in 0..30 {
        let first_result = run_schedule(seed, true);
        assert!(first_result.trace.len() > 20 && first_result == run_schedule(seed, true), "seed {seed}");
    }
}

/// Asserts that some schedule fails while `rule` is disabled, and that the same schedule passes with it enabled.
fn assert_disabled_rule_is_detected(rule: ProtocolRule) {
    ProtocolRule::set_disabled(Some(rule));
    let (seed, failure) = find_failures(0..MAX_DETECTION_SCHEDULE_COUNT).next().expect("no schedule failed");
    println!("without {rule:?}, schedule {} fails: {failure}", seed + 1);
    assert!(!failure.contains("(a panic"), "the failure must be a violated invariant, not a panic");
    ProtocolRule::set_disabled(None);
    assert_eq!(find_failures(seed..seed + 1).next(), None, "the schedule also fails with the rule enabled");
}

/// Defines one mutation test for each `test_name: Rule` pair.
macro_rules! define_rule_tests {
    ($($(#[$attribute:meta])* $test_name:ident: $rule:ident,)*) => {
        mod detects_disabled_rule {
            $(
                $(#[$attribute])*
                #[test]
                fn $test_name() {
                    super::assert_disabled_rule_is_detected(super::ProtocolRule::$rule);
                }
            )*
        }
    };
}

define_rule_tests! {
    epoch_exceeds_existing_epochs: EpochExceedsExistingEpochs,
    epoch_is_at_least_clock: EpochIsAtLeastClock,
    restart_keeps_epoch: RestartKeepsEpoch,
    epoch_markers_are_retained: EpochMarkersAreRetained,
    commit_marker_detects_loss: CommitMarkerDetectsLoss,
    initial_checkpoint_is_committed: InitialCheckpointIsCommitted,
    files_precede_manifest: FilesPrecedeManifest,
    failed_checkpoint_output_is_carried_over: FailedCheckpointOutputIsCarriedOver,
    failed_uploads_are_awaited: FailedUploadsAreAwaited,
    fence_check_precedes_commit_marker: FenceCheckPrecedesCommitMarker,
    commit_precedes_publishing: CommitPrecedesPublishing,
    error_triggers_fence_check: ErrorTriggersFenceCheck,
    garbage_collection_skips_retained: GarbageCollectionSkipsRetained,
    garbage_collection_skips_newer: GarbageCollectionSkipsNewer,
    reset_and_restore_carry_over_output: ResetAndRestoreCarryOverOutput,
    restore_copies_files: RestoreCopiesFiles,
    savepoint_requires_commit_marker: SavepointRequiresCommitMarker,
    savepoint_writes_manifest_last: SavepointWritesManifestLast,
    savepoint_retries_with_latest: SavepointRetriesWithLatest,
    segment_id_is_stable: SegmentIdIsStable,
    manifest_lists_unpublished: ManifestListsUnpublished,
    segments_are_published_in_order: SegmentsArePublishedInOrder,
    file_commit_marker_is_read: FileCommitMarkerIsRead,
    #[cfg(feature = "kafka")]
    kafka_transactional_id_fences: KafkaTransactionalIdFences,
    #[cfg(feature = "kafka")]
    kafka_commit_marker_is_read: KafkaCommitMarkerIsRead,
    output_ahead_of_checkpoint_fails: OutputAheadOfCheckpointFails,
}
