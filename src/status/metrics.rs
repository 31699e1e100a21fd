//! Builds `/metrics` in Prometheus's text format. Names that the job defines appear only as label values.

use std::borrow::Cow;
use std::fmt;
use std::sync::atomic::AtomicU64;

use checkpoint_core::JobSettings;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::state::{StatusState, find_counted_ports};
use crate::dataflow::Plan;
use crate::runtime::metrics::{JobPhase, StatusSnapshot};

type Labels = Vec<(&'static str, String)>;
/// The labels and the current value of one time series.
type Series = (Labels, f64);

/// Collects the metrics of one response, and redacts secrets from their labels.
struct MetricsBuilder<'a> {
    registry: Registry,
    settings: &'a JobSettings,
}

impl<'a> MetricsBuilder<'a> {
    fn new(settings: &'a JobSettings) -> Self {
        let job_label = (Cow::from("job_id"), Cow::from(settings.redact(&settings.job_id)));
        Self { registry: Registry::with_prefix_and_labels("stream_job", [job_label].into_iter()), settings }
    }

    fn add_counter(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = Series>) {
        let family = Family::<Labels, Counter<f64, AtomicU64>>::default();
        for (labels, value) in series {
            family.get_or_create(&self.redact_labels(labels)).inc_by(value);
        }
        self.registry.register(name, help, family);
    }

    fn add_gauge(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = Series>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in series {
            family.get_or_create(&self.redact_labels(labels)).set(value);
        }
        self.registry.register(name, help, family);
    }

    fn add_unlabeled_counter(&mut self, name: &str, help: &str, value: f64) {
        self.add_counter(name, help, [(Labels::new(), value)]);
    }

    fn add_unlabeled_gauge(&mut self, name: &str, help: &str, value: f64) {
        self.add_gauge(name, help, [(Labels::new(), value)]);
    }

    fn redact_labels(&self, labels: Labels) -> Labels {
        labels.into_iter().map(|(name, value)| (name, self.settings.redact(&value))).collect()
    }
}

pub(super) fn encode_metrics(state: &StatusState) -> Result<String, fmt::Error> {
    let snapshot = state.copy_snapshot();
    let mut builder = MetricsBuilder::new(&state.context.settings);
    add_process_metrics(&mut builder, state, &snapshot);
    add_record_metrics(&mut builder, &state.context.plan);
    add_load_metrics(&mut builder, state, &snapshot);
    add_checkpoint_metrics(&mut builder, state, &snapshot);
    let mut body = String::new();
    prometheus_text::encode(&mut body, &builder.registry)?;
    Ok(body)
}

fn add_process_metrics(builder: &mut MetricsBuilder<'_>, state: &StatusState, snapshot: &StatusSnapshot) {
    let start_time = millis_to_seconds(snapshot.started_at);
    builder.add_unlabeled_gauge("start_time_seconds", "Unix time at which the process started", start_time);
    builder.add_unlabeled_gauge("workers", "Worker threads", state.context.worker_count() as f64);
    builder.add_unlabeled_gauge("ready", "1 while /readyz passes", f64::from(snapshot.phase == JobPhase::Running));
    builder.add_unlabeled_gauge("healthy", "1 while /healthz passes", f64::from(state.find_health_error().is_none()));
    builder.add_unlabeled_counter("restarts", "Restarts after a failure", snapshot.restart_count as f64);
}

fn add_record_metrics(builder: &mut MetricsBuilder<'_>, plan: &Plan) {
    let sources = plan
        .sources
        .iter()
        .map(|source| build_series("source", &source.name, plan.record_count(source.port_id) as f64));
    builder.add_counter("source_records", "Records that a source has read", sources);

    let sinks = plan.sinks.iter().map(|sink| build_series("sink", &sink.name, plan.record_count(sink.port_id) as f64));
    builder.add_counter("sink_records", "Records that a sink has received", sinks);

    let operators = plan.nodes.iter().enumerate().map(|(node_index, node)| {
        let name = node.name.clone().unwrap_or_else(|| format!("{} {node_index}", node.kind));
        let record_count: u64 = find_counted_ports(plan, node_index).iter().map(|port| plan.record_count(*port)).sum();
        build_series("operator", name, record_count as f64)
    });
    builder.add_counter("operator_records", "Records that an operator has emitted, or a sink has received", operators);

    let operator_counters = plan.counters.iter().map(|counter| {
        let labels = vec![("operator", counter.operator_name.clone()), ("what", counter.description.to_owned())];
        (labels, counter.get() as f64)
    });
    builder.add_counter(
        "operator_events",
        "Other events that operators count, such as late records",
        operator_counters,
    );

    let user_counters =
        plan.user_counters.iter().map(|(name, counter)| build_series("name", name, counter.get() as f64));
    builder.add_counter("user_events", "Counters that the job defines", user_counters);
}

fn add_load_metrics(builder: &mut MetricsBuilder<'_>, state: &StatusState, snapshot: &StatusSnapshot) {
    let sample = state.samples.get_latest();
    let stages = sample.busy_seconds.iter().enumerate().map(|(index, seconds)| build_series("stage", index, *seconds));
    builder.add_counter("stage_busy_seconds", "Time spent in a stage, summed over the workers", stages);

    let backpressure = [
        build_series("cause", "workers", sample.worker_backpressure_seconds),
        build_series("cause", "output", sample.output_backpressure_seconds),
    ];
    builder.add_counter("back_pressure_seconds", "Time for which back-pressure paused the sources", backpressure);

    let sources = state.context.plan.sources.iter().zip(&snapshot.source_lags);
    let lags = sources.filter_map(|(source, lag)| Some(build_series("source", &source.name, (*lag)? as f64)));
    builder.add_gauge("source_lag_records", "Available records that a source has not read yet", lags);

    let watermarks = snapshot
        .watermarks
        .iter()
        .filter_map(|status| Some(build_series("clock", &status.name, millis_to_seconds(status.watermark?))));
    builder.add_gauge("watermark_seconds", "The watermark, as a Unix time", watermarks);
}

fn add_checkpoint_metrics(builder: &mut MetricsBuilder<'_>, state: &StatusState, snapshot: &StatusSnapshot) {
    let history = &snapshot.checkpoints;
    let outcomes = [
        build_series("outcome", "completed", history.completed_count as f64),
        build_series("outcome", "failed", history.failed_count as f64),
    ];
    builder.add_counter("checkpoints", "Checkpoints that have completed or failed", outcomes);
    let in_progress_count = history.in_progress_count() as f64;
    builder.add_unlabeled_gauge("checkpoints_in_progress", "Checkpoints in progress", in_progress_count);
    let age_seconds = state.last_checkpoint_age().as_secs_f64();
    builder.add_unlabeled_gauge("unsaved_seconds", "Time since the latest completed checkpoint started", age_seconds);
    if let Some(latest) = &history.last_completed {
        for (name, description, value) in [
            ("last_checkpoint_duration_seconds", "Duration", latest.duration.as_secs_f64()),
            ("last_checkpoint_size_bytes", "Size of all files", latest.size_bytes as f64),
            ("last_checkpoint_uploaded_bytes", "Size of the new files", latest.uploaded_bytes as f64),
        ] {
            builder.add_unlabeled_gauge(name, &format!("{description} of the latest completed checkpoint"), value);
        }
    }
    let request_count = state.context.storage.store().request_count() as f64;
    builder.add_unlabeled_counter(
        "store_requests",
        "Requests to the checkpoint store, including retries",
        request_count,
    );
}

/// Builds a series with one label.
fn build_series(label_name: &'static str, label_value: impl ToString, value: f64) -> Series {
    (vec![(label_name, label_value.to_string())], value)
}

fn millis_to_seconds(millis: i64) -> f64 {
    millis as f64 / 1e3
}
