//! Builds `/status.json`, which contains everything that the status page displays. `page/page.js` reads its keys.

use serde_json::{Value, json};

use super::state::{StatusState, find_counted_ports, to_millis};
use crate::checkpoint::{CheckpointId, CheckpointTrigger};
use crate::dataflow::Plan;
use crate::runtime::metrics::{CheckpointHistory, CheckpointStatus, JobPhase};
use crate::time::now_millis;

pub(super) fn describe_job(state: &StatusState) -> Value {
    let context = &state.context;
    let settings = &context.settings;
    let snapshot = state.copy_snapshot();
    let restored = snapshot.restored.as_ref().map(|restored| {
        json!({
            "path": context.storage.checkpoint_url(restored.id),
            "at": restored.restored_at,
            "was_reset": restored.trigger == CheckpointTrigger::Reset,
        })
    });
    let failures = snapshot.failures.iter().rev().map(|failure| {
        json!({ "at": failure.failed_at, "cause": failure.message, "delay": to_millis(failure.restart_delay) })
    });
    let watermarks = snapshot.watermarks.iter().map(|status| {
        json!({
            "name": status.name,
            "watermark": status.watermark,
            "latest": status.max_timestamp,
            "limiting_split": status.limiting_split,
            "idle_since": status.idle_since,
        })
    });
    let sources = context.plan.sources.iter().zip(&snapshot.source_lags);
    let lags = sources.filter_map(|(source, lag)| Some(json!({ "source": source.name, "records": (*lag)? })));
    let resolved_settings = settings
        .resolved
        .iter()
        .map(|setting| json!({ "name": setting.name, "value": setting.value, "origin": setting.origin.to_string() }));
    json!({
        "name": settings.name,
        "profile": settings.profile,
        "workers": context.worker_count(),
        "backend": settings.checkpoints.backend.to_string(),
        "now": now_millis(),
        "started": snapshot.started_at,
        "phase": format_phase(snapshot.phase),
        "health_error": state.find_health_error(),
        "is_initialized": !snapshot.checkpoints.retained_ids.is_empty(),
        "restored": restored,
        "restarts": snapshot.restart_count,
        "failures": failures.collect::<Value>(),
        "graph": describe_graph(state),
        "throughput": describe_throughput(state),
        "completed": snapshot.checkpoints.completed_count,
        "failed": snapshot.checkpoints.failed_count,
        "checkpoints": describe_checkpoints(state, &snapshot.checkpoints),
        "watermarks": watermarks.collect::<Value>(),
        "lags": lags.collect::<Value>(),
        "counters": describe_counters(&context.plan),
        "settings": resolved_settings.collect::<Value>(),
    })
}

pub(super) fn format_phase(phase: JobPhase) -> &'static str {
    match phase {
        JobPhase::Starting => "starting",
        JobPhase::Running => "running",
        JobPhase::Restarting => "restarting",
        JobPhase::Stopping => "stopping",
    }
}

fn describe_counters(plan: &Plan) -> Value {
    let operator_counters = plan
        .counters
        .iter()
        .map(|counter| (format!("{} in {}", counter.description, counter.operator_name), counter.get()));
    let user_counters = plan.user_counters.iter().map(|(name, counter)| (name.clone(), counter.get()));
    operator_counters.chain(user_counters).map(|(name, count)| json!({ "name": name, "count": count })).collect()
}

/// Describes the dataflow graph with its current record rates, and the ratios of busy and back-pressured time.
fn describe_graph(state: &StatusState) -> Value {
    let plan = &state.context.plan;
    let worker_count = state.context.worker_count() as f64;
    let (previous, latest) = state.samples.get_rate_window();
    let nodes = plan.nodes.iter().enumerate().map(|(node_index, node)| {
        let ports = find_counted_ports(plan, node_index);
        json!({
            "kind": node.kind,
            "name": node.name,
            "stage": node.stage,
            "inputs": node.inputs.iter().map(|port| plan.port_nodes[*port]).collect::<Value>(),
            "records": ports.iter().map(|port| plan.record_count(*port)).sum::<u64>(),
            "rate": latest.compute_record_rate(&previous, &ports),
        })
    });
    let busy_ratios = (0..plan.stage_count())
        .map(|stage_index| latest.compute_rate(&previous, |sample| sample.busy_seconds[stage_index]) / worker_count);
    json!({
        "nodes": nodes.collect::<Value>(),
        "busy": busy_ratios.collect::<Value>(),
        "held_by_workers": latest.compute_rate(&previous, |sample| sample.worker_backpressure_seconds),
        "held_by_output": latest.compute_rate(&previous, |sample| sample.output_backpressure_seconds),
    })
}

/// Returns `[timestamp, source records per second, sink records per second]` for each sample.
fn describe_throughput(state: &StatusState) -> Vec<Value> {
    let plan = &state.context.plan;
    let source_ports: Vec<usize> = plan.sources.iter().map(|source| source.port_id).collect();
    let sink_ports: Vec<usize> = plan.sinks.iter().map(|sink| sink.port_id).collect();
    state.samples.map_consecutive_pairs(|previous, current| {
        let compute_rounded_rate = |ports| (current.compute_record_rate(previous, ports) * 10.0).round() / 10.0;
        json!([current.timestamp, compute_rounded_rate(&source_ports), compute_rounded_rate(&sink_ports)])
    })
}

/// Describes the recent checkpoints and all retained checkpoints, latest first.
fn describe_checkpoints(state: &StatusState, history: &CheckpointHistory) -> Vec<Value> {
    let mut ids: Vec<CheckpointId> = history.recent.iter().map(|checkpoint| checkpoint.id).collect();
    ids.extend(&history.retained_ids);
    ids.sort_unstable();
    ids.dedup();
    ids.into_iter().rev().map(|id| describe_checkpoint(state, history, id)).collect()
}

fn describe_checkpoint(state: &StatusState, history: &CheckpointHistory, id: CheckpointId) -> Value {
    let path = state.context.storage.checkpoint_url(id);
    let restore_command = history.retained_ids.contains(&id).then(|| format_restore_command(state, &path));
    let mut row = json!({ "number": id.number, "path": path, "restore": restore_command, "outcome": "completed" });
    let Some(stats) = history.recent.iter().find(|checkpoint| checkpoint.id == id) else { return row };
    row["at"] = stats.started_at.into();
    row["took"] = (stats.duration.as_secs_f64() * 1e3).into();
    match &stats.status {
        CheckpointStatus::InProgress => {
            row["outcome"] = "in progress".into();
            row["took"] = Value::Null;
        }
        CheckpointStatus::Completed => {
            row["size"] = stats.size_bytes.into();
            row["uploaded"] = stats.uploaded_bytes.into();
        }
        CheckpointStatus::Failed(message) => {
            row["outcome"] = "failed".into();
            row["cause"] = message.as_str().into();
        }
    }
    row
}

/// Formats a POSIX shell command that restores the checkpoint at `path`.
fn format_restore_command(state: &StatusState, path: &str) -> String {
    let mut arguments = state.command_line.iter().map(String::as_str);
    let executable = arguments.next().unwrap_or("JOB");
    // Redaction precedes quoting, because the redactor would not recognize a secret whose `'` is escaped.
    let quoted_arguments = [executable, "restore", path]
        .into_iter()
        .chain(arguments)
        .map(|argument| quote_for_shell(state.context.settings.redact(argument)));
    quoted_arguments.collect::<Vec<_>>().join(" ")
}

fn quote_for_shell(argument: String) -> String {
    let is_safe = !argument.is_empty() && argument.chars().all(|c| c.is_alphanumeric() || "-_./:=,@+".contains(c));
    if is_safe { argument } else { format!("'{}'", argument.replace('\'', r"'\''")) }
}
