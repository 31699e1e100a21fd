//! [`Job::add_source`], and the operator that runs a [`SourceReader`] on each worker.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use crate::dataflow::{
    BATCH_RECORD_COUNT, Batch, Operator, OperatorSnapshot, OutputPort, PlannedSource, SourceReport, Split, Tick,
};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::io::{Source, SourceOutput, SourceReader, SplitId, Supply};
use crate::stream::{Job, Stream};

impl Job {
    /// Reads from a custom [`Source`]. Checkpoints identify its positions by `name`.
    ///
    /// [`Source`] has an example.
    pub fn add_source<S: Source>(&self, name: &str, source: S) -> Stream<S::Record> {
        let mut plan = self.plan.borrow_mut();
        let source_index = plan.sources.len();
        let node = plan.add_node("source", Some(name), &[]);
        plan.nodes[node].properties.sources = vec![source_index];
        let port = plan.add_port(node);
        let port_id = port.id;
        let name = name.to_owned();
        let source = Arc::new(source);
        plan.sources.push(PlannedSource {
            name: name.clone(),
            port_id,
            predecessors: Vec::new(),
            source: Arc::clone(&source) as _,
        });
        plan.set_build_fn(node, move |builder| {
            let encoded_positions = builder.environment.positions.get(&name).map_or(&[][..], Vec::as_slice);
            let positions = PlannedSource::decode_positions::<S>(&name, encoded_positions)?;
            let context = builder.environment.create_connector_context(&name, builder.worker_index);
            let reader = source.open(&context, positions).context(|| format!("source `{name}`"))?;
            let downstream_error = Rc::default();
            let forwarder = create_forwarder(source_index, builder.output_port(port_id), Rc::clone(&downstream_error));
            let output = SourceOutput {
                max_batch_record_count: BATCH_RECORD_COUNT,
                emit_batch: Box::new(forwarder),
                ..SourceOutput::default()
            };
            builder.add_operator(SourceOperator {
                name: name.clone(),
                source_index,
                worker_index: builder.worker_index,
                reader,
                output,
                downstream_error,
                is_finished: false,
            });
            Ok(())
        });
        Stream::new(&self.plan, port)
    }
}

/// Creates the callback that pushes a reader's batches to the downstream operators.
///
/// The callback cannot return an error to the reader, so it stores the first one in `downstream_error` and discards
/// all later records.
fn create_forwarder<T>(
    source_index: usize,
    output_port: OutputPort<T>,
    downstream_error: Rc<RefCell<Option<Error>>>,
) -> impl FnMut(SplitId, &mut Vec<T>) {
    let mut batch = Batch::default();
    move |split_id, records| {
        std::mem::swap(&mut batch.records, records);
        batch.split = Some(Split { source_index, id: split_id });
        if downstream_error.borrow().is_none() {
            downstream_error.replace(output_port.push(&mut batch).err());
        }
        batch.clear();
    }
}

/// Polls one worker's reader in each tick, and reports its splits to the scheduler.
struct SourceOperator<R: SourceReader> {
    name: String,
    source_index: usize,
    worker_index: usize,
    reader: R,
    output: SourceOutput<R::Record>,
    /// The first error that a downstream operator returned. See [`create_forwarder`].
    downstream_error: Rc<RefCell<Option<Error>>>,
    is_finished: bool,
}

impl<R: SourceReader<Position: serde::Serialize>> Operator for SourceOperator<R> {
    fn on_tick_end(&mut self, tick: &mut Tick) -> Result<()> {
        for (split, is_paused) in &tick.start.pause_changes {
            if split.source_index != self.source_index {
                continue;
            }
            if *is_paused {
                self.output.paused_splits.insert(split.id);
            } else {
                self.output.paused_splits.remove(&split.id);
            }
        }

        let mut has_more = false;
        if tick.start.sources_to_read[self.source_index] && !self.is_finished {
            let splits = tick.start.splits_to_sample.iter().filter(|split| split.source_index == self.source_index);
            self.output.splits_to_sample = splits.map(|split| split.id).collect();
            let supply = self.reader.read(&mut self.output).context(|| format!("source `{}`", self.name))?;
            has_more = supply == Supply::More;
            self.is_finished = supply == Supply::Ended;
        }

        let splits_read = self.output.batches.iter().map(|(split_id, _)| *split_id).collect();
        for (split_id, mut records) in self.output.batches.drain(..) {
            (self.output.emit_batch)(split_id, &mut records);
        }
        if let Some(error) = self.downstream_error.take() {
            return Err(error);
        }

        tick.report.sources.push(SourceReport {
            worker_index: self.worker_index,
            has_more,
            is_finished: self.is_finished,
            splits_read,
            split_updates: std::mem::take(&mut self.output.split_updates),
            lag: self.reader.lag(),
        });
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &mut OperatorSnapshot) -> Result<()> {
        let encode_position = |position| {
            serde_json::value::to_raw_value(&position).map_err(|error| Error::from_source(ErrorKind::Job, error))
        };
        let encoded_positions = self
            .reader
            .positions()
            .and_then(|positions| positions.into_iter().map(encode_position).collect())
            .context(|| format!("source `{}`", self.name))?;
        snapshot.positions.push((self.name.clone(), encoded_positions));
        Ok(())
    }
}
