//! The simulated job. It reads consecutive numbers from 0, keeps them all as its state, and writes each to its sinks.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use checkpoint_core::JobSettings;

#[cfg(feature = "kafka")]
use super::record::KAFKA_SINK_NAME;
use super::record::{FILE_SINK_NAME, Record, SOURCE_NAME};
use super::store::SimulatedStore;
use super::types::{HOUR_MILLIS, Millis};
use super::world;
use crate::checkpoint::CheckpointStorage;
use crate::connectors::FilePublisher;
use crate::error::Result;
use crate::io::{ConnectorContext, Publisher, Rolling, Sink, SinkWriter, Source, SourceOutput, SourceReader, Supply};
use crate::runtime::metrics::JobMetrics;
use crate::runtime::{JobContext, RunOptions};
use crate::stream::Job;

pub const CHECKPOINT_TIMEOUT_MILLIS: Millis = 400;

/// Returns the content of the file that the sink's writer would stage for `records`.
pub fn encode_staged_file(sink_name: &str, records: Vec<u8>) -> Vec<u8> {
    match sink_name {
        #[cfg(feature = "kafka")]
        KAFKA_SINK_NAME => super::broker::encode_staged_block(&records),
        _ => records,
    }
}

/// Creates a job with random settings and sinks. If it has a file sink, that sink writes to `output_store`.
pub fn create_random_job(output_store: SimulatedStore) -> JobContext {
    static SETTINGS: LazyLock<JobSettings> = LazyLock::new(|| JobSettings::for_test("simulated", "unused"));
    let mut settings = SETTINGS.clone();
    settings.checkpoints.retained_count = fastrand::usize(1..=3);
    settings.checkpoints.retention_before_change = Duration::from_millis([0, 500, HOUR_MILLIS][fastrand::usize(..3)]);
    settings.checkpoints.timeout = Duration::from_millis(CHECKPOINT_TIMEOUT_MILLIS);
    let job = Job::new(Arc::new(settings));
    let numbers = job.add_source(SOURCE_NAME, NumberSource);
    let create_sink = |target| {
        let rolling = Rolling { size: [0, 8, 100][fastrand::usize(..3)], age: Duration::from_millis(200) };
        SimulatedSink { target, rolling }
    };
    match fastrand::u8(..5) {
        #[cfg(feature = "kafka")]
        0 | 1 => numbers.add_sink(KAFKA_SINK_NAME, create_sink(SinkTarget::Kafka)),
        #[cfg(feature = "kafka")]
        2 => {
            let (left, right) = numbers.fork();
            left.add_sink(FILE_SINK_NAME, create_sink(SinkTarget::Files(output_store)));
            right.add_sink(KAFKA_SINK_NAME, create_sink(SinkTarget::Kafka));
        }
        _ => numbers.add_sink(FILE_SINK_NAME, create_sink(SinkTarget::Files(output_store))),
    }
    JobContext {
        plan: Arc::new(job.take_plan().unwrap()),
        settings: Arc::clone(job.settings()),
        options: RunOptions::default(),
        storage: CheckpointStorage::new(Arc::new(SimulatedStore::Checkpoints)).with_clock(world::read_wall_clock),
        build_id: String::new().into(),
        metrics: Arc::new(JobMetrics::new(0)),
    }
}

/// A source that is never read. Recovery uses only its name and its position type.
struct NumberSource;

impl Source for NumberSource {
    type Record = Record;
    type Position = Record;
    type Reader = Self;

    fn open(&self, _context: &ConnectorContext, _positions: Vec<Record>) -> Result<Self> {
        Ok(Self)
    }
}

impl SourceReader for NumberSource {
    type Record = Record;
    type Position = Record;

    fn read(&mut self, _output: &mut SourceOutput<Record>) -> Result<Supply> {
        unreachable!("`SimulatedWorkers` replaces the readers and writers");
    }

    fn positions(&mut self) -> Result<Vec<Record>> {
        unreachable!("`SimulatedWorkers` replaces the readers and writers");
    }
}

enum SinkTarget {
    Files(SimulatedStore),
    #[cfg(feature = "kafka")]
    Kafka,
}

/// A sink that has the real file or Kafka publisher, and no writer.
struct SimulatedSink {
    target: SinkTarget,
    rolling: Rolling,
}

impl Sink<Record> for SimulatedSink {
    fn writer(&self, _context: &ConnectorContext) -> Result<Box<dyn SinkWriter<Record>>> {
        unreachable!("`SimulatedWorkers` replaces the readers and writers");
    }

    fn publisher(&self, context: &ConnectorContext) -> Result<Option<Box<dyn Publisher>>> {
        Ok(Some(match self.target {
            SinkTarget::Files(store) => {
                Box::new(FilePublisher::new(Arc::new(store), context, "bin").with_token(fastrand::u64(..)))
            }
            #[cfg(feature = "kafka")]
            SinkTarget::Kafka => super::broker::create_publisher(context)?,
        }))
    }

    fn rolling(&self) -> Rolling {
        self.rolling
    }
}
