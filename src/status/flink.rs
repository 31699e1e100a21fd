//! The responses of Flink's REST API that monitoring tools read, with Flink's field names and types.

use checkpoint_core::{Backend, CheckpointingMode};
use serde_json::{Value, json};

use super::state::{StatusState, to_millis};
use crate::runtime::metrics::{CheckpointStats, CheckpointStatus, JobPhase, StatusSnapshot};
use crate::time::now_millis;

/// Flink's default for `web.checkpoints.history`.
const HISTORY_CHECKPOINT_COUNT: usize = 10;

/// Builds `/jobs/overview`. Each worker counts as one task.
pub(super) fn describe_job_overview(state: &StatusState) -> Value {
    let snapshot = state.copy_snapshot();
    let worker_count = state.context.worker_count();
    let (job_state, task_state) = match snapshot.phase {
        JobPhase::Starting if snapshot.restart_count == 0 => ("INITIALIZING", "initializing"),
        JobPhase::Starting => ("RESTARTING", "initializing"),
        JobPhase::Restarting => ("RESTARTING", "failed"),
        JobPhase::Running | JobPhase::Stopping => ("RUNNING", "running"),
    };
    let mut task_counts = json!({
        "total": worker_count, "created": 0, "scheduled": 0, "deploying": 0, "initializing": 0, "running": 0,
        "finished": 0, "canceling": 0, "canceled": 0, "failed": 0, "reconciling": 0,
    });
    task_counts[task_state] = worker_count.into();
    json!({ "jobs": [{
        "jid": state.flink_job_id,
        "name": state.context.settings.job_id,
        "jobType": "STREAMING",
        "schedulerType": "Default",
        "state": job_state,
        "start-time": snapshot.started_at,
        "end-time": -1,
        "duration": now_millis() - snapshot.started_at,
        "last-modification": snapshot.phase_started_at,
        "tasks": task_counts,
        "pending-operators": 0,
    }] })
}

/// Builds `/jobs/:id/checkpoints`.
pub(super) fn describe_checkpoints(state: &StatusState) -> Value {
    let snapshot = state.copy_snapshot();
    let history = &snapshot.checkpoints;
    let describe = |checkpoint| describe_checkpoint(state, &snapshot, checkpoint);
    let summarize_completed = |get_value: fn(&CheckpointStats) -> u64| {
        let completed = history.recent.iter().filter(|checkpoint| checkpoint.status == CheckpointStatus::Completed);
        summarize_values(completed.map(get_value).collect())
    };
    let restored = snapshot.restored.as_ref().map(|restored| {
        let stats = history.recent.iter().find(|checkpoint| checkpoint.id == restored.id);
        json!({
            "id": stats.map_or(restored.id.number, |stats| stats.sequence_number),
            "restore_timestamp": restored.restored_at,
            "is_savepoint": false,
            "external_path": state.context.storage.checkpoint_url(restored.id),
        })
    });
    json!({
        "counts": {
            "restored": snapshot.restore_count,
            "total": history.started_count,
            "in_progress": history.in_progress_count(),
            "completed": history.completed_count,
            "failed": history.failed_count,
        },
        "summary": {
            "checkpointed_size": summarize_completed(|checkpoint| checkpoint.uploaded_bytes),
            "state_size": summarize_completed(|checkpoint| checkpoint.size_bytes),
            "end_to_end_duration": summarize_completed(|checkpoint| to_millis(checkpoint.duration).unsigned_abs()),
            // No record is in flight at a checkpoint, so there is no alignment to measure.
            "alignment_buffered": summarize_completed(|_| 0),
            "processed_data": summarize_completed(|_| 0),
            "persisted_data": summarize_completed(|_| 0),
        },
        "latest": {
            "completed": history.last_completed.as_ref().map(describe),
            "savepoint": null,
            "failed": history.last_failed.as_ref().map(describe),
            "restored": restored,
        },
        "history": history.recent.iter().rev().take(HISTORY_CHECKPOINT_COUNT).map(describe).collect::<Value>(),
    })
}

/// Builds Flink's `CheckpointStatistics`.
fn describe_checkpoint(state: &StatusState, snapshot: &StatusSnapshot, checkpoint: &CheckpointStats) -> Value {
    let worker_count = state.context.worker_count();
    let finished_at = checkpoint.started_at + to_millis(checkpoint.duration);
    let class_name = match checkpoint.status {
        CheckpointStatus::InProgress => "in_progress",
        CheckpointStatus::Completed => "completed",
        CheckpointStatus::Failed(_) => "failed",
    };
    let is_completed = checkpoint.status == CheckpointStatus::Completed;
    let mut fields = json!({
        "className": class_name,
        "id": checkpoint.sequence_number,
        "status": class_name.to_ascii_uppercase(),
        "is_savepoint": false,
        "savepointFormat": null,
        "checkpoint_type": "CHECKPOINT",
        "trigger_timestamp": checkpoint.started_at,
        "latest_ack_timestamp": if is_completed { finished_at } else { -1 },
        "checkpointed_size": checkpoint.uploaded_bytes,
        "state_size": checkpoint.size_bytes,
        "end_to_end_duration": to_millis(checkpoint.duration),
        "alignment_buffered": 0,
        "processed_data": 0,
        "persisted_data": 0,
        "num_subtasks": worker_count,
        "num_acknowledged_subtasks": if is_completed { worker_count } else { 0 },
        "tasks": {},
    });
    match &checkpoint.status {
        CheckpointStatus::InProgress => {}
        CheckpointStatus::Completed => {
            fields["external_path"] = state.context.storage.checkpoint_url(checkpoint.id).into();
            fields["discarded"] = (!snapshot.checkpoints.retained_ids.contains(&checkpoint.id)).into();
        }
        CheckpointStatus::Failed(message) => {
            fields["failure_timestamp"] = finished_at.into();
            fields["failure_message"] = message.as_str().into();
        }
    }
    fields
}

/// Returns the minimum, maximum, mean and nearest-rank percentiles of `values`. All are 0 if `values` is empty.
fn summarize_values(mut values: Vec<u64>) -> Value {
    values.sort_unstable();
    let get_quantile = |per_mille: usize| {
        let index = (values.len() * per_mille).div_ceil(1000).saturating_sub(1);
        values.get(index).copied().unwrap_or(0)
    };
    let [p50, p90, p95, p99, p999] = [500, 900, 950, 990, 999].map(|per_mille| get_quantile(per_mille) as f64);
    let mean = values.iter().sum::<u64>().checked_div(values.len() as u64).unwrap_or(0);
    json!({
        "min": get_quantile(0), "max": get_quantile(1000), "avg": mean,
        "p50": p50, "p90": p90, "p95": p95, "p99": p99, "p999": p999,
    })
}

/// Builds `/jobs/:id/checkpoints/config`.
pub(super) fn describe_checkpoint_config(state: &StatusState) -> Value {
    let policy = &state.context.settings.checkpoints;
    let backend_class =
        if policy.backend == Backend::RocksDb { "EmbeddedRocksDBStateBackend" } else { "HashMapStateBackend" };
    json!({
        "mode": if policy.mode == CheckpointingMode::ExactlyOnce { "exactly_once" } else { "at_least_once" },
        "interval": to_millis(policy.interval),
        "timeout": to_millis(policy.timeout),
        "min_pause": to_millis(policy.min_pause),
        "max_concurrent": policy.max_concurrent,
        "externalization": { "enabled": true, "delete_on_cancellation": false },
        "state_backend": backend_class,
        "checkpoint_storage": "FileSystemCheckpointStorage",
        "unaligned_checkpoints": false,
        "tolerable_failed_checkpoints": policy.tolerable_failures,
        "aligned_checkpoint_timeout": 0,
        "checkpoints_after_tasks_finish": true,
        "state_changelog_enabled": false,
        "changelog_periodic_materialization_interval": 0,
        "changelog_storage": "",
    })
}
