//! Compares a job's Flink-compatible REST responses with those of a real Flink cluster.

use serde_json::{Value, json};

use crate::jvm::FLINK_2;
use crate::support::Sandbox;
use crate::support::monitored_job::MonitoredJob;

/// Replaces each scalar in `value` with the name of its type, and keeps only the first element of each array.
fn infer_schema(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), infer_schema(value))).collect(),
        Value::Array(values) => values.iter().take(1).map(infer_schema).collect(),
        Value::Number(number) => json!(if number.is_f64() { "float" } else { "integer" }),
        Value::String(_) => json!("string"),
        Value::Bool(_) => json!("boolean"),
        Value::Null => Value::Null,
    }
}

/// Keeps only completed checkpoints in the history, because the status of its first entry depends on timing.
fn retain_completed(mut checkpoints: Value) -> Value {
    checkpoints["history"].as_array_mut().unwrap().retain(|checkpoint| checkpoint["status"] == "COMPLETED");
    checkpoints
}

#[test]
#[ignore = "needs Java and Maven"]
fn matches_field_names_and_types_of_flink_rest_api() {
    let expected: Value = serde_json::from_str(&FLINK_2.run_program("Monitored", &[], "").stdout).unwrap();

    let sandbox = Sandbox::new();
    let mut job = MonitoredJob::start_with_history(&sandbox, &["--timeout", "2s"]);
    job.stall_worker_during(&sandbox, |job| {
        let failed_before = job.get_json("/status.json")["failed"].clone();
        job.wait_for_status("a checkpoint times out", |status| status["failed"] != failed_before);
    });
    job.wait_for_checkpoints(1);

    assert_eq!(infer_schema(&job.get_json("/jobs/overview")), infer_schema(&expected["overview"]));
    let config = job.get_json(&job.get_flink_path("checkpoints/config"));
    assert_eq!(infer_schema(&config), infer_schema(&expected["config"]));
    for field in ["mode", "state_backend"] {
        assert_eq!(config[field], expected["config"][field]);
    }
    let checkpoints = retain_completed(job.get_json(&job.get_flink_path("checkpoints")));
    assert_eq!(infer_schema(&checkpoints), infer_schema(&retain_completed(expected["checkpoints"].clone())));
    for field in ["completed/className", "completed/status", "failed/className", "failed/status"] {
        let pointer = format!("/latest/{field}");
        assert_eq!(checkpoints.pointer(&pointer), expected["checkpoints"].pointer(&pointer));
    }
}
