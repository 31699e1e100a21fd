//! The retention policy for checkpoints.
//!
//! A *change* is a reset, a restore, or a new build of the job. The last checkpoint before a change is retained for
//! longer, so that the user can roll back.

use std::time::Duration;

use super::manifest::RetainedCheckpoint;
use super::{CheckpointTrigger, Manifest};

/// The maximum number of checkpoints that are retained because they precede a change.
const MAX_PRE_CHANGE_COUNT: usize = 5;

/// Returns the checkpoints to retain, oldest first, once `next` is committed after `previous`.
///
/// These are the latest `retained_count` checkpoints, and those that precede a change by less than
/// `retention_before_change`.
pub fn select_retained_checkpoints(
    previous: Option<&Manifest>,
    next: &Manifest,
    retained_count: usize,
    retention_before_change: Duration,
) -> Vec<RetainedCheckpoint> {
    let mut retained = previous.map(|previous| previous.retained.clone()).unwrap_or_default();
    // The checkpoint of a reset has no state to roll back to.
    if let Some(previous) = previous
        && previous.trigger != CheckpointTrigger::Reset
        && is_change(previous, next)
        && let Some(pre_change) = retained.last_mut()
    {
        let retention_millis = retention_before_change.as_millis().try_into().unwrap_or(i64::MAX);
        pre_change.expires_at = Some(next.created_at.saturating_add(retention_millis));
    }
    retained.push(RetainedCheckpoint { id: next.id, expires_at: None });

    let mut visited_count = 0;
    let mut pre_change_count = 0;
    retained.reverse();
    retained.retain(|checkpoint| {
        visited_count += 1;
        let is_pre_change = checkpoint.expires_at.is_some_and(|expires_at| expires_at > next.created_at);
        pre_change_count += usize::from(is_pre_change);
        visited_count <= retained_count || (is_pre_change && pre_change_count <= MAX_PRE_CHANGE_COUNT)
    });
    retained.reverse();
    retained
}

fn is_change(previous: &Manifest, next: &Manifest) -> bool {
    matches!(next.trigger, CheckpointTrigger::Reset | CheckpointTrigger::Restore) || previous.build_id != next.build_id
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::CheckpointId;

    /// Takes one checkpoint per second for each character of `build_ids`, and returns the retained checkpoint numbers.
    fn simulate_retention(build_ids: &str, retention_seconds: u64) -> Vec<u64> {
        let retention = Duration::from_secs(retention_seconds);
        let mut previous: Option<Manifest> = None;
        for (number, build_id) in (0..).zip(build_ids.chars()) {
            let id = CheckpointId { number, ..CheckpointId::default() };
            let created_at = number as i64 * 1000;
            let mut next = Manifest { id, build_id: build_id.into(), created_at, ..Manifest::default() };
            next.retained = select_retained_checkpoints(previous.as_ref(), &next, 2, retention);
            previous = Some(next);
        }
        previous.unwrap().retained.iter().map(|checkpoint| checkpoint.id.number).collect()
    }

    #[test]
    fn retains_latest_and_pre_change_checkpoints() {
        assert_eq!(simulate_retention("aaaaa", 100), [3, 4]);
        assert_eq!(simulate_retention("aabbbb", 100), [1, 4, 5]);
        assert_eq!(simulate_retention("aabbbb", 3), [4, 5]);
        assert_eq!(simulate_retention("abcdefghhh", 100), [2, 3, 4, 5, 6, 8, 9]);
    }
}
