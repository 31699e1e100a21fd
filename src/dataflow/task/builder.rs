//! The interface through which the nodes of a plan create and connect their operators.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::operator::Operator;
use super::output_port::{AnyOutputPort, OutputPort};
use super::publisher::Clock;
use super::stages::{Stage, Task};
use crate::checkpoint::{Fence, Position, RunId};
use crate::dataflow::batch::Batch;
use crate::error::Result;
use crate::io::ConnectorContext;
use crate::state::{StateContext, WorkerState};

/// The resources that all tasks of one attempt in one process share.
pub struct TaskEnvironment {
    pub run_id: RunId,
    pub fence: Fence,
    pub clock: Arc<dyn Clock + Send + Sync>,
    /// The template for connector contexts. It has no name, and its worker index is 0.
    pub connector_context: ConnectorContext,
    pub state_context: Arc<StateContext>,
    /// The restored positions, by source name.
    pub positions: BTreeMap<String, Vec<Position>>,
    /// The indexes of the workers that can receive records without serialization.
    pub local_workers: Range<usize>,
}

impl TaskEnvironment {
    /// Creates the context of the source or sink `name` on the worker `worker_index`.
    pub fn create_connector_context(&self, name: &str, worker_index: usize) -> ConnectorContext {
        let mut context = self.connector_context.clone();
        context.name = name.to_owned();
        context.worker = worker_index;
        context
    }
}

/// A [`Task`] under construction.
pub struct TaskBuilder<'a> {
    pub environment: &'a TaskEnvironment,
    pub worker_index: usize,
    pub worker_count: usize,
    pub state: WorkerState,
    /// The plan's record counters, by port id.
    port_record_counts: &'a [Arc<AtomicU64>],
    /// The stage of the node that is being built.
    current_stage: usize,
    /// The output ports that have been created, by port id.
    ports: HashMap<usize, AnyOutputPort>,
    stages: Vec<Stage>,
}

impl<'a> TaskBuilder<'a> {
    pub fn new(
        environment: &'a TaskEnvironment,
        worker_index: usize,
        stage_count: usize,
        port_record_counts: &'a [Arc<AtomicU64>],
    ) -> Self {
        let worker_count = environment.connector_context.workers;
        Self {
            environment,
            worker_index,
            worker_count,
            state: WorkerState::new(Arc::clone(&environment.state_context), worker_index, worker_count),
            port_record_counts,
            current_stage: 0,
            ports: HashMap::new(),
            stages: vec![Vec::new(); stage_count],
        }
    }

    /// Sets the stage to which [`add_operator`](Self::add_operator) adds operators.
    pub fn set_current_stage(&mut self, stage_index: usize) {
        self.current_stage = stage_index;
    }

    /// Returns this worker's instance of the port `port_id`.
    pub fn output_port<T: 'static>(&mut self, port_id: usize) -> OutputPort<T> {
        let create_port = || AnyOutputPort::new::<T>(&self.port_record_counts[port_id]);
        let port = self.ports.entry(port_id).or_insert_with(create_port);
        port.downcast().unwrap_or_else(|_| unreachable!("a port has one record type"))
    }

    /// Makes `collector` receive every batch that is pushed to the port `port_id`.
    pub fn connect<T: 'static>(
        &mut self,
        port_id: usize,
        collector: impl FnMut(&mut Batch<T>) -> Result<()> + 'static,
    ) {
        self.output_port(port_id).set_collector(Box::new(collector));
    }

    /// Registers `operator` for the callbacks of every tick and checkpoint. It is called after its upstream operators.
    pub fn add_operator<O: Operator + 'static>(&mut self, operator: O) -> Rc<RefCell<O>> {
        self.add_operator_to_stage(self.current_stage, operator)
    }

    pub fn add_operator_to_stage<O: Operator + 'static>(&mut self, stage_index: usize, operator: O) -> Rc<RefCell<O>> {
        let operator = Rc::new(RefCell::new(operator));
        self.stages[stage_index].push(Rc::clone(&operator) as _);
        operator
    }

    /// Restores the keyed state, starts all operators and returns the task.
    pub fn start_task(mut self) -> Result<Task> {
        self.state.restore()?;
        for operator in self.stages.iter().flatten() {
            operator.borrow_mut().on_start()?;
        }
        Ok(Task { stages: self.stages, state: self.state, ports: self.ports })
    }
}
