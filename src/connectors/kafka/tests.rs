//! Tests that need both a broker and private items of the crate. `scripts/test` runs them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use checkpoint_core::{JobSettings, KafkaInput, KafkaOutput, KafkaStart};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};

use super::sink::block;
use super::{KafkaReader, KafkaSink, KafkaSource};
use crate::checkpoint::WorkingDirectory;
use crate::connectors::Lines;
use crate::error::Result;
use crate::io::{
    ConnectorContext, Message, RawBatch, Segment, SegmentId, Sink, Source, SourceOutput, SourceReader, SplitState,
    frame,
};
use crate::store::LocalStore;
use crate::time::now_millis;

const DAY_MILLIS: i64 = 86_400_000;
const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

fn wait_until(mut condition: impl FnMut() -> bool) {
    let started_at = Instant::now();
    while !condition() {
        assert!(started_at.elapsed() < WAIT_TIMEOUT);
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A new topic, whose name is also the name of the job.
struct TopicFixture {
    brokers: String,
    name: String,
    segment_count: u64,
}

impl TopicFixture {
    fn new(partition_count: i32) -> Self {
        let brokers = std::env::var("TEST_KAFKA").expect("run this test inside scripts/services");
        let name = format!("unit-{:08x}", fastrand::u32(..));
        let fixture = Self { brokers, name: name.clone(), segment_count: 0 };
        let admin: AdminClient<_> =
            rdkafka::ClientConfig::new().set("bootstrap.servers", &fixture.brokers).create().unwrap();
        let topic = NewTopic::new(&name, partition_count, TopicReplication::Fixed(1));
        // The request is sent without polling this future.
        let _response = admin.create_topics([&topic], &AdminOptions::new());
        wait_until(|| fixture.open_reader().is_ok());
        fixture
    }

    fn create_context(&self, expired_marker_policy: &str) -> ConnectorContext {
        let mut settings = JobSettings::for_test(&self.name, "unused");
        settings.kafka.client_properties.insert("expired.marker".into(), expired_marker_policy.into());
        ConnectorContext::new(Arc::new(settings), "events")
    }

    fn open_reader(&self) -> Result<KafkaReader> {
        let input = KafkaInput {
            brokers: self.brokers.clone(),
            topics: vec![self.name.clone()],
            start: KafkaStart::Earliest,
            until_end: false,
            skip_lost: false,
        };
        KafkaSource::new(input, false).open(&self.create_context("stop"), Vec::new())
    }

    /// Creates a publisher, and publishes a segment of `blocks` of payloads that was staged `age_millis` ago.
    fn publish_segment(&mut self, blocks: &[Vec<String>], age_millis: i64, expired_marker_policy: &str) -> Result<()> {
        let mut bytes = Vec::new();
        for payloads in blocks {
            let mut frames = Vec::new();
            for payload in payloads {
                frame::write_message(&Message { payload: Some(payload.as_bytes()), ..Message::default() }, &mut frames);
            }
            block::write_block(&frames, now_millis() - age_millis, &mut bytes);
        }
        let mut writer = WorkingDirectory::create(None)?.create_file();
        writer.append(&bytes)?;
        let file = writer.finish();
        let id = SegmentId { index: self.segment_count, ..SegmentId::default() };
        self.segment_count += 1;
        let store = Arc::new(LocalStore::new(file.path()));
        let segment = Segment::new(id, String::new(), store, vec![file.to_file_ref(String::new())]);
        let output = KafkaOutput { brokers: self.brokers.clone(), topic: self.name.clone() };
        let sink = KafkaSink::<Lines>::new(output, Lines);
        Sink::<String>::publisher(&sink, &self.create_context(expired_marker_policy))?.unwrap().publish(&segment)
    }
}

/// Calls `read` once, and appends each payload to the entry of `payloads` for its partition.
fn read_payloads(reader: &mut KafkaReader, output: &mut SourceOutput<RawBatch>, payloads: &mut [Vec<String>]) {
    reader.read(output).unwrap();
    for batch in output.take_records() {
        let RawBatch::Messages(messages) = batch else { unreachable!() };
        for message in messages.iter() {
            payloads[message.partition as usize].push(String::from_utf8_lossy(message.payload.unwrap()).into_owned());
        }
    }
}

#[test]
#[ignore = "needs a broker"]
fn applies_expired_marker_policy_to_old_segment_without_marker() {
    let mut fixture = TopicFixture::new(1);
    let mut publish =
        |payload: &str, policy| fixture.publish_segment(&[vec![payload.to_owned()]], 2 * DAY_MILLIS, policy);
    let error = publish("stopped", "stop").unwrap_err();
    assert!(!error.is_retryable() && error.to_string().contains("`kafka.for.events.expired.marker`"), "{error}");
    publish("skipped", "skip").unwrap();
    publish("published", "publish").unwrap();
    publish("after a marker", "stop").unwrap();

    let mut reader = fixture.open_reader().unwrap();
    let mut output = SourceOutput::default();
    let mut payloads = [Vec::new()];
    wait_until(|| {
        read_payloads(&mut reader, &mut output, &mut payloads);
        payloads[0].len() >= 2
    });
    assert_eq!(payloads[0], ["published", "after a marker"]);
}

#[test]
#[ignore = "needs a broker"]
fn pauses_one_partition_without_blocking_others_or_losing_messages() {
    // Blocks alternate between the partitions, and each partition receives far more than a paused one buffers.
    let mut fixture = TopicFixture::new(2);
    let mut numbers = 0..;
    let mut generate_block = || numbers.by_ref().take(500).map(|number| format!("{number:0200}")).collect();
    let blocks: Vec<Vec<String>> = (0..100).map(|_| generate_block()).collect();
    fixture.publish_segment(&blocks, 0, "stop").unwrap();
    // A commit returns before its messages are visible to consumers.
    wait_until(|| fixture.open_reader().unwrap().lag() >= Some(50_000));

    let mut reader = fixture.open_reader().unwrap();
    let mut output = SourceOutput::default();
    let mut payloads = [Vec::new(), Vec::new()];
    let get_split_state = |output: &SourceOutput<RawBatch>, split| {
        output.split_updates.iter().rfind(|update| update.split == split).unwrap().state
    };
    for (paused, active) in [(0, 1), (1, 0)] {
        output.paused_splits = [paused].into();
        wait_until(|| {
            read_payloads(&mut reader, &mut output, &mut payloads);
            payloads[active as usize].len() >= 25_000 && get_split_state(&output, active) == SplitState::CaughtUp
        });
        if paused == 0 {
            assert_eq!(payloads[0].len(), 0);
            assert_eq!(get_split_state(&output, 0), SplitState::Backlog);
            assert!(reader.lag().unwrap() >= 25_000);
            assert_eq!(reader.positions().unwrap()[0].offset, 0);
        }
    }
    assert!(payloads.iter().all(|partition_payloads| partition_payloads.is_sorted()));
    let mut all_payloads = payloads.concat();
    all_payloads.sort_unstable();
    assert!(all_payloads == blocks.concat());
}
