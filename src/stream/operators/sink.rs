//! [`Stream::add_sink`], and the operator that runs a [`SinkWriter`] on each worker.

use std::sync::Arc;

use checkpoint_core::CheckpointingMode;

use crate::checkpoint::Fence;
use crate::dataflow::{
    Batch, Clock, Operator, OperatorSnapshot, PlannedSink, RetryingPublisher, StagedPart, TaskEnvironment, Tick,
};
use crate::error::{Context, Result};
use crate::io::{CheckpointId, ConnectorContext, Segment, SegmentId, Sink, SinkWriter, Staging};
use crate::store::LocalStore;
use crate::stream::Stream;

/// How often a worker publishes its staged output in the mode `at-least-once`.
const AT_LEAST_ONCE_PUBLISH_INTERVAL_MILLIS: i64 = 1000;

impl<T: Send + 'static> Stream<T> {
    /// Writes the records to a custom [`Sink`]. Checkpoints identify its unpublished output by `name`.
    ///
    /// [`Sink`] has an example.
    pub fn add_sink(self, name: &str, sink: impl Sink<T>) {
        let mut plan = self.plan.borrow_mut();
        let node = plan.add_node("sink", Some(name), &[&self.port]);
        let sink: Arc<dyn Sink<T>> = Arc::new(sink);
        let name = name.to_owned();
        let sink_index = plan.sinks.len();
        let port_id = self.port.id;
        plan.sinks.push(PlannedSink { name: name.clone(), port_id, sink: Box::new(Arc::clone(&sink)) });
        plan.set_build_fn(node, move |builder| {
            let context = builder.environment.create_connector_context(&name, builder.worker_index);
            let is_at_least_once = context.settings.checkpoints.mode == CheckpointingMode::AtLeastOnce;
            let at_least_once_publisher = is_at_least_once
                .then(|| AtLeastOncePublisher::new(Arc::clone(&sink), builder.environment, builder.worker_index));
            let writer = sink.writer(&context).context(|| format!("sink `{name}`"))?;
            let staging = Staging::new(Arc::clone(&builder.environment.state_context.working_directory));
            let operator =
                builder.add_operator(SinkOperator { sink_index, context, writer, staging, at_least_once_publisher });
            builder.connect(port_id, move |batch| operator.borrow_mut().write_batch(batch));
            Ok(())
        });
    }
}

/// Passes one worker's records to a sink's writer, and adds the staged output to each checkpoint.
struct SinkOperator<T> {
    sink_index: usize,
    context: ConnectorContext,
    writer: Box<dyn SinkWriter<T>>,
    staging: Staging,
    /// `None` in the mode `exactly-once`, in which the leader publishes after each commit.
    at_least_once_publisher: Option<AtLeastOncePublisher<T>>,
}

impl<T: 'static> SinkOperator<T> {
    fn describe_sink(&self) -> String {
        format!("sink `{}`", self.context.name)
    }

    fn write_batch(&mut self, batch: &Batch<T>) -> Result<()> {
        self.writer
            .write(&batch.records, &batch.timestamps, &mut self.staging)
            .and_then(|()| self.staging.spill_if_needed())
            .context(|| self.describe_sink())
    }

    /// Flushes the writer and moves the staged files into `snapshot`.
    fn snapshot_staged_files(&mut self, snapshot: &mut OperatorSnapshot) -> Result<()> {
        self.writer.flush()?;
        if let Some(publisher) = &mut self.at_least_once_publisher {
            publisher.publish_staged_files(&mut self.staging, &self.context)?;
        }
        let sink_index = self.sink_index;
        let writer_index = self.context.worker;
        for (label, file) in self.staging.take_files()? {
            snapshot.staged_parts.push(StagedPart { sink_index, writer_index, label, file });
        }
        Ok(())
    }
}

impl<T: 'static> Operator for SinkOperator<T> {
    fn on_tick_end(&mut self, tick: &mut Tick) -> Result<()> {
        if let Some(publisher) = &mut self.at_least_once_publisher
            && publisher.next_publish_time <= tick.start.processing_time
        {
            publisher.next_publish_time = tick.start.processing_time + AT_LEAST_ONCE_PUBLISH_INTERVAL_MILLIS;
            publisher.publish_staged_files(&mut self.staging, &self.context).context(|| self.describe_sink())?;
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &mut OperatorSnapshot) -> Result<()> {
        self.snapshot_staged_files(snapshot).context(|| self.describe_sink())
    }
}

/// Publishes a worker's output without waiting for a checkpoint. The worker is blocked during retries.
///
/// Its segment ids use checkpoint 0, which a run commits before it reads any input and which has no other segments.
struct AtLeastOncePublisher<T> {
    sink: Arc<dyn Sink<T>>,
    /// Created when the first file is staged.
    publisher: Option<RetryingPublisher<Arc<dyn Clock + Send + Sync>>>,
    fence: Fence,
    clock: Arc<dyn Clock + Send + Sync>,
    next_segment_id: SegmentId,
    /// In processing time.
    next_publish_time: i64,
}

impl<T: 'static> AtLeastOncePublisher<T> {
    fn new(sink: Arc<dyn Sink<T>>, environment: &TaskEnvironment, worker_index: usize) -> Self {
        let checkpoint = CheckpointId { run: environment.run_id, number: 0 };
        let next_segment_id = SegmentId { checkpoint, writer: worker_index as u32, index: 0 };
        Self {
            sink,
            publisher: None,
            fence: environment.fence.clone(),
            clock: Arc::clone(&environment.clock),
            next_segment_id,
            next_publish_time: 0,
        }
    }

    /// Takes all files from `staging`, and publishes each as one segment.
    fn publish_staged_files(&mut self, staging: &mut Staging, context: &ConnectorContext) -> Result<()> {
        for (label, file) in staging.take_files()? {
            if self.publisher.is_none() {
                let publisher = self.sink.publisher(context)?;
                self.publisher = publisher
                    .map(|publisher| RetryingPublisher::new(publisher, context, &self.fence, Arc::clone(&self.clock)));
            }
            if let Some(publisher) = &mut self.publisher {
                // The store is rooted at the file itself, so the file's name in the store is empty.
                let store = Arc::new(LocalStore::new(file.path()));
                let files = vec![file.to_file_ref(String::new())];
                publisher.publish_segment(&Segment::new(self.next_segment_id, label, store, files))?;
                self.next_segment_id.index += 1;
            }
        }
        Ok(())
    }
}
