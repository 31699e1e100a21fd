//! The start and end offsets of the Kafka source, and its handling of transactions, compression and recreated topics.

use rdkafka::producer::{BaseProducer, Producer};
use stream_job::ErrorKind;
use stream_job::io::{Source, SourceReader};

use super::broker::{BROKER_TIMEOUT, build_client_config, flush_producer, generate_words, lock_broker_shared};
use super::source_driver::{create_context, create_source, read_to_end, read_values};
use super::topic::Topic;
use crate::job_support::{sort_lines, wait_until};

#[test]
fn distributes_multiple_topics_and_resumes_with_any_worker_count() {
    let _broker_lock = lock_broker_shared();
    let mut context = create_context(&[]);
    let first_topic = Topic::new(3);
    let second_topic = Topic::new(2);
    let url = first_topic.format_url(&format!(",{}?until=end", second_topic.name));
    let mut positions = Vec::new();
    for (round, worker_count) in [2, 7, 1].into_iter().enumerate() {
        let words = generate_words(round * 100..round * 100 + 100);
        first_topic.send_values(&words[..60]);
        second_topic.send_values(&words[60..]);
        let restored_positions = std::mem::take(&mut positions);
        let mut values = Vec::new();
        context.workers = worker_count;
        for worker_index in 0..worker_count {
            context.worker = worker_index;
            let (worker_values, worker_positions) = read_to_end(&url, &context, &restored_positions).unwrap();
            values.extend(worker_values);
            positions.extend(worker_positions);
        }
        assert_eq!(sort_lines(values), words);
        assert_eq!(positions.len(), 5);
    }

    // A topic that is removed from the URL and added again resumes from its previous positions.
    second_topic.send_values(&generate_words(900..902));
    let (values, positions) = read_to_end(&first_topic.format_url("?until=end"), &context, &positions).unwrap();
    assert_eq!(values.len(), 0);
    assert_eq!(positions.len(), 5);
    assert_eq!(read_to_end(&url, &context, &positions).unwrap().0, generate_words(900..902));
}

#[test]
fn starts_each_partition_at_first_message_not_before_start_time() {
    let _broker_lock = lock_broker_shared();
    let topic = Topic::new(2);
    let words = generate_words(0..10);
    let build_record =
        |index: usize| topic.build_record(i32::from(index < 2), words[index].as_bytes()).timestamp(1000 + index as i64);
    topic.send_records(&[], (0..10).map(build_record));
    let url = topic.format_url("?start=1970-01-01T00:00:01.006Z&until=end");
    let (values, positions) = read_to_end(&url, &create_context(&[]), &[]).unwrap();
    assert_eq!(values, words[6..]);
    assert_eq!(positions.iter().map(|position| position.offset).collect::<Vec<_>>(), [8, 2]);
}

#[test]
fn starts_from_group_offsets_only_if_committed_by_another_application() {
    let _broker_lock = lock_broker_shared();
    let topic = Topic::new(2);
    let context = create_context(&[]);
    let url = topic.format_url("?until=end");
    let group_id = context.settings.job_id.as_str();
    topic.send_to_partition(0, &generate_words(0..10));
    topic.send_to_partition(1, &generate_words(10..20));
    topic.commit_offset(group_id, 0, 7);
    assert_eq!(create_source(&url).find_previous_run(&context).unwrap(), None);
    let (values, positions) = read_to_end(&url, &context, &[]).unwrap();
    assert_eq!(values, generate_words(7..20));
    let earliest_url = topic.format_url("?start=earliest&until=end");
    assert_eq!(read_to_end(&earliest_url, &context, &[]).unwrap().0, generate_words(0..20));

    create_source(&url).committed(&context, positions).unwrap();
    assert_eq!(topic.fetch_committed_offsets(group_id), [Some(10), Some(10)]);
    assert!(create_source(&url).find_previous_run(&context).unwrap().unwrap().contains(group_id));
    assert_eq!(read_to_end(&url, &context, &[]).unwrap().0, generate_words(0..20));
}

#[test]
fn skips_aborted_messages_and_ends_after_last_control_record() {
    let _broker_lock = lock_broker_shared();
    let topic = Topic::new(1);
    let producer: BaseProducer = build_client_config().set("transactional.id", &topic.name).create().unwrap();
    producer.init_transactions(BROKER_TIMEOUT).unwrap();
    for (value, should_commit) in [("committed", true), ("aborted", false)] {
        producer.begin_transaction().unwrap();
        producer.send(topic.build_record(0, value.as_bytes())).unwrap();
        flush_producer(&producer);
        if should_commit {
            producer.commit_transaction(BROKER_TIMEOUT).unwrap();
        } else {
            producer.abort_transaction(BROKER_TIMEOUT).unwrap();
        }
    }
    wait_until("both control records are written", || topic.fetch_end_offsets() == [4]);
    let (values, positions) = read_to_end(&topic.format_url("?until=end"), &create_context(&[]), &[]).unwrap();
    assert_eq!(values, ["committed"]);
    assert_eq!(positions[0].offset, 4);
}

#[test]
fn reads_all_compression_codecs_and_message_larger_than_fetch_size() {
    let _broker_lock = lock_broker_shared();
    let topic = Topic::with_config(1, &[("max.message.bytes", "9000000")]);
    let mut values = generate_words(0..4000);
    for (codec, chunk) in ["gzip", "snappy", "lz4", "zstd"].into_iter().zip(values.chunks(1000)) {
        let records = chunk.iter().map(|value| topic.build_record(0, value.as_bytes()));
        topic.send_records(&[("compression.type", codec)], records);
    }
    values.push("x".repeat(6_000_000));
    topic.send_records(&[("message.max.bytes", "9000000")], [topic.build_record(0, values[4000].as_bytes())]);
    assert!(read_to_end(&topic.format_url("?until=end"), &create_context(&[]), &[]).unwrap().0 == values);
}

#[test]
fn excludes_prefetched_messages_from_positions_and_lag() {
    let _broker_lock = lock_broker_shared();
    let topic = Topic::new(1);
    let context = create_context(&[]);
    let words = generate_words(0..150_000);
    topic.send_values(&words);
    let mut reader = create_source(&topic.format_url("")).open(&context, Vec::new()).unwrap();
    assert_eq!(reader.lag(), Some(150_000));
    let first_batch = read_values(&mut reader, 1).unwrap();
    assert!(first_batch.len() < 20_000, "{} messages in one read", first_batch.len());
    assert_eq!(reader.lag(), Some((words.len() - first_batch.len()) as u64));
    let positions = reader.positions().unwrap();
    let (remaining_values, _) = read_to_end(&topic.format_url("?until=end"), &context, &positions).unwrap();
    assert!([first_batch, remaining_values].concat() == words);
}

#[test]
fn rejects_restored_offsets_of_recreated_topic() {
    let _broker_lock = lock_broker_shared();
    let mut topic = Topic::new(1);
    let context = create_context(&[]);
    topic.send_values(&generate_words(0..5));
    let (_, positions) = read_to_end(&topic.format_url("?until=end"), &context, &[]).unwrap();
    topic.recreate_topic();
    topic.send_values(&generate_words(10..20));
    let error = read_to_end(&topic.format_url("?until=end"), &context, &positions).unwrap_err();
    assert!(error.kind() == ErrorKind::Input && error.to_string().contains("recreated"), "{error}");
    let (values, _) = read_to_end(&topic.format_url("?until=end&lost=skip"), &context, &positions).unwrap();
    assert_eq!(values, generate_words(10..20));
}

#[test]
fn ignores_group_offsets_committed_by_another_stream_job() {
    let _broker_lock = lock_broker_shared();
    let topic = Topic::new(1);
    let url = topic.format_url("?until=end");
    topic.send_values(&generate_words(0..10));
    let first_context = create_context(&[]);
    let (_, positions) = read_to_end(&url, &first_context, &[]).unwrap();
    create_source(&url).committed(&first_context, positions).unwrap();
    assert_eq!(topic.fetch_committed_offsets(&first_context.settings.job_id), [Some(10)]);

    let second_context = create_context(&[("group.id", &first_context.settings.job_id)]);
    assert_eq!(read_to_end(&url, &second_context, &[]).unwrap().0, generate_words(0..10));
}

#[test]
fn rejects_restored_offset_beyond_end_of_bounded_input() {
    let _broker_lock = lock_broker_shared();
    let topic = Topic::new(1);
    let context = create_context(&[]);
    topic.send_values(&generate_words(0..5));
    let (_, mut positions) = read_to_end(&topic.format_url("?until=end"), &context, &[]).unwrap();
    positions[0].offset = 1000;
    let error = read_to_end(&topic.format_url("?until=end"), &context, &positions).unwrap_err();
    assert!(error.to_string().contains("no longer reaches offset 1000"), "{error}");
    let (values, _) = read_to_end(&topic.format_url("?until=end&lost=skip"), &context, &positions).unwrap();
    assert_eq!(values, generate_words(0..5));
}
