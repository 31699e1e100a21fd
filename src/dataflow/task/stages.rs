//! Runs and checkpoints one worker's operators, stage by stage.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::operator::{Operator, OperatorSnapshot, Tick};
use super::output_port::AnyOutputPort;
use crate::checkpoint::CheckpointId;
use crate::error::Result;
use crate::state::{KeyGroupFiles, WorkerState};

/// The operators of one stage, in topological order.
pub(super) type Stage = Vec<Rc<RefCell<dyn Operator>>>;

/// The operators and the keyed state of one worker.
pub struct Task {
    pub(super) stages: Vec<Stage>,
    pub state: WorkerState,
    /// The output ports, by port id.
    pub(super) ports: HashMap<usize, AnyOutputPort>,
}

impl Task {
    /// Runs one stage of `tick`. Every worker must have run the previous stage, and the messages that they sent to
    /// this worker must be in `tick.incoming_messages`.
    pub fn run_stage(&mut self, stage_index: usize, tick: &mut Tick) -> Result<()> {
        self.run_stage_with(stage_index, tick, |_| Ok(()))
    }

    /// Runs one stage like [`run_stage`](Self::run_stage), and lets `inject_records` push records into its ports.
    pub fn run_stage_with(
        &mut self,
        stage_index: usize,
        tick: &mut Tick,
        inject_records: impl FnOnce(&HashMap<usize, AnyOutputPort>) -> Result<()>,
    ) -> Result<()> {
        for operator in &self.stages[stage_index] {
            operator.borrow_mut().on_tick_start(&tick.start);
        }
        inject_records(&self.ports)?;
        for operator in &self.stages[stage_index] {
            operator.borrow_mut().on_tick_end(tick)?;
        }
        if stage_index > 0 { self.state.run_maintenance() } else { Ok(()) }
    }

    /// Collects the source positions and the staged output of all operators.
    pub fn snapshot_operators(&mut self) -> Result<OperatorSnapshot> {
        let mut snapshot = OperatorSnapshot::default();
        for operator in self.stages.iter().flatten() {
            operator.borrow_mut().snapshot(&mut snapshot)?;
        }
        Ok(snapshot)
    }

    /// Begins this worker's part of a checkpoint. No tick may be in flight.
    ///
    /// The caller must then call [`WorkerState::continue_snapshot`] until it returns `false`. The snapshot writer
    /// thread calls `on_complete`.
    pub fn begin_checkpoint(
        &mut self,
        checkpoint_id: CheckpointId,
        on_complete: impl FnOnce(Result<(OperatorSnapshot, KeyGroupFiles)>) + Send + 'static,
    ) -> Result<()> {
        let snapshot = self.snapshot_operators()?;
        self.state.begin_checkpoint(checkpoint_id, move |result| on_complete(result.map(|files| (snapshot, files))))
    }

    /// Calls [`begin_checkpoint`](Self::begin_checkpoint), and then encodes the whole snapshot before it returns.
    pub fn take_checkpoint(
        &mut self,
        checkpoint_id: CheckpointId,
        on_complete: impl FnOnce(Result<(OperatorSnapshot, KeyGroupFiles)>) + Send + 'static,
    ) -> Result<()> {
        self.begin_checkpoint(checkpoint_id, on_complete)?;
        while self.state.continue_snapshot()? {}
        Ok(())
    }
}
