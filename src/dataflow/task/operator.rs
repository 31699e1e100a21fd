//! The callbacks through which a task drives its operators.

use crate::checkpoint::{LocalFile, Position};
use crate::dataflow::exchange::ExchangeMessage;
use crate::dataflow::tick::{TickReport, TickStart};
use crate::error::Result;

/// An operator that needs lifecycle callbacks. An operator that only transforms batches is a closure instead.
pub trait Operator {
    /// Called once, after the operator's state has been restored.
    fn on_start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called once in each tick, before the operator receives any input of that tick.
    fn on_tick_start(&mut self, _tick_start: &TickStart) {}

    /// Called once in each tick, after the operator has received all input of that tick. The operator must flush all
    /// its buffered output.
    fn on_tick_end(&mut self, tick: &mut Tick) -> Result<()>;

    /// Adds the operator's source positions or staged output to `snapshot`. Keyed state is checkpointed separately.
    fn snapshot(&mut self, _snapshot: &mut OperatorSnapshot) -> Result<()> {
        Ok(())
    }
}

/// The context of one tick on one worker.
#[derive(Default)]
pub struct Tick {
    pub start: TickStart,
    pub report: TickReport,
    /// The received messages for stages that have not run yet.
    pub incoming_messages: Vec<ExchangeMessage>,
    /// The messages that the running stage sends.
    pub outgoing_messages: Vec<ExchangeMessage>,
}

/// One worker's part of a checkpoint, except for keyed state.
#[derive(Default)]
pub struct OperatorSnapshot {
    /// The name and the positions of each source.
    pub positions: Vec<(String, Vec<Position>)>,
    pub staged_parts: Vec<StagedPart>,
}

/// The output that one writer of one sink has staged under one label since the last checkpoint.
pub struct StagedPart {
    pub sink_index: usize,
    pub writer_index: usize,
    pub label: String,
    pub file: LocalFile,
}
