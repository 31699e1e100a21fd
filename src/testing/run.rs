//! One run of a job under test, from its start to its crash.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use checkpoint_core::CheckpointingMode;
use parking_lot::Mutex;

use super::executor::SingleThreadExecutor;
use super::input::{InputAction, InputEvent, TestInputs};
use super::output::CapturedOutputs;
use super::test_job::TestJob;
use crate::connectors::InputSource;
use crate::dataflow::{Plan, Split, TickStart};
use crate::error::{Context, Result};
use crate::io::{Framing, SplitId};

/// Connects a [`SingleThreadExecutor`] to the test's inputs and outputs.
pub struct TestRun {
    pub executor: SingleThreadExecutor,
    pub plan: Arc<Plan>,
    /// If set, output is committed without waiting for a checkpoint.
    pub is_at_least_once: bool,
}

impl TestRun {
    /// Starts `test_job` from the latest checkpoint in `directory`, if there is one.
    pub fn start(test_job: &TestJob, directory: &Path, outputs: &Arc<Mutex<CapturedOutputs>>) -> Result<Self> {
        let job = test_job.build_job(directory)?;
        let plan = Arc::new(replace_connectors(job.take_plan()?, outputs));
        let mut executor =
            SingleThreadExecutor::start(Arc::clone(&plan), Arc::clone(job.settings()), test_job.options)?;
        executor.scheduler.watermark_trackers_mut().is_manual = test_job.has_manual_watermarks;
        let is_at_least_once = job.settings().checkpoints.mode == CheckpointingMode::AtLeastOnce;
        Ok(Self { executor, plan, is_at_least_once })
    }

    /// Returns the framing of a source's format, or `None` for a source without a format.
    pub fn get_framing(&self, source_index: usize) -> Option<Arc<dyn Framing>> {
        (&*self.plan.sources[source_index].source as &dyn Any).downcast_ref().map(InputSource::framing)
    }

    pub fn find_source_index(&self, name: &str) -> Option<usize> {
        self.plan.sources.iter().position(|source| source.name == name)
    }

    /// Returns whether all sources have ended and the job has drained.
    pub fn has_finished(&self) -> bool {
        self.executor.scheduler.has_finished()
    }

    /// Runs ticks until no work remains at the processing time `now`.
    ///
    /// All ticks that one input event causes complete before the next event is read.
    pub fn run_until_idle(&mut self, inputs: &mut TestInputs, now: i64) -> Result<()> {
        loop {
            while let Some(tick_start) = self.executor.start_tick_if_due(now) {
                self.run_tick(&tick_start, inputs, None)?;
            }
            let Some(tick_start) = self.executor.start_tick_for_input(now) else { return Ok(()) };
            let event = inputs
                .read_event(|name| self.find_source_index(name).is_some_and(|index| tick_start.sources_to_read[index]));
            self.run_tick(&tick_start, inputs, event.as_ref())?;
            if event.is_none() && self.executor.scheduler.next_tick_time() > now {
                return Ok(());
            }
        }
    }

    /// Runs one tick, in which the sources emit `event` if there is one.
    fn run_tick(
        &mut self,
        tick_start: &TickStart,
        inputs: &TestInputs,
        event: Option<&(InputEvent, SplitId)>,
    ) -> Result<()> {
        let plan = &self.plan;
        let mut reports = Vec::new();
        for (source_index, source) in plan.sources.iter().enumerate() {
            let is_awaited = plan.sources.iter().any(|other| other.predecessors.contains(&source_index));
            reports.push(inputs.build_report(&source.name, is_awaited));
        }

        let mut pending_feed = None;
        if let Some((event, split_id)) = event
            && let Some(source_index) = self.find_source_index(&event.source_name)
        {
            match &event.action {
                InputAction::Feed { push_records, is_raw, .. } => {
                    let port_id = if *is_raw {
                        find_raw_port(plan, &event.source_name)
                    } else {
                        Some(plan.sources[source_index].port_id)
                    };
                    reports[source_index].splits_read.push(*split_id);
                    let split = Split { source_index, id: *split_id };
                    pending_feed = port_id.map(|port_id| (port_id, split, push_records));
                }
                InputAction::AdvanceWatermark(time) => {
                    self.executor.scheduler.watermark_trackers_mut().raise_watermark(source_index, *time);
                }
                InputAction::EndSplit(_) | InputAction::EndSource => {}
            }
        }

        let worker_count = self.executor.tasks.len();
        self.executor.run_tick(tick_start, reports, |stage_index, worker_index, ports| {
            if let Some((port_id, split, push_records)) = pending_feed
                && stage_index == plan.nodes[plan.port_nodes[port_id]].stage
                && worker_index == split.id as usize % worker_count
                && let Some(port) = ports.get(&port_id)
            {
                push_records(port, split).context(|| format!("source `{}`", plan.sources[split.source_index].name))?;
            }
            Ok(())
        })
    }
}

/// Finds the id of the port that carries a source's undecoded records.
fn find_raw_port(plan: &Plan, source_name: &str) -> Option<usize> {
    plan.port_nodes.iter().position(|node_index| plan.nodes[*node_index].name.as_deref() == Some(source_name))
}

/// Removes the source operators from `plan`, and replaces its sink operators with ones that append to `outputs`.
fn replace_connectors(mut plan: Plan, outputs: &Arc<Mutex<CapturedOutputs>>) -> Plan {
    let mut sinks = std::mem::take(&mut plan.sinks);
    for node_index in 0..plan.nodes.len() {
        let Some(name) = plan.nodes[node_index].name.clone() else { continue };
        if plan.sources.iter().any(|source| source.name == name) {
            plan.set_build_fn(node_index, |_| Ok(()));
        } else if let Some(sink) = sinks.extract_if(.., |sink| sink.name == name).next() {
            outputs.lock().entry(sink.name.clone()).or_default();
            let outputs = Arc::clone(outputs);
            plan.set_build_fn(node_index, move |builder| {
                let outputs = Arc::clone(&outputs);
                let name = sink.name.clone();
                let capture_batch = move |batch| outputs.lock().entry(name.clone()).or_default().batches.push(batch);
                sink.sink.capture_output(builder, sink.port_id, Box::new(capture_batch));
                Ok(())
            });
        }
    }
    plan
}
