//! Tests of idle timeouts, the open file limit, sampling and prefetching.

use std::fs::File;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use super::fixture::{
    SourceFixture, compress_gzip, decode_output, generate_lines, parse_line_number, read_with_pauses,
};
use crate::connectors::files::source::FileSourceReader;
use crate::formats::Lines;
use crate::io::SplitState::{self, Backlog, CaughtUp, Finished};
use crate::io::{Decoded, SourceOutput, SplitId, Supply};

/// Appends `bytes` to the file `name`, and sets its modification time to the current time.
fn append_with_current_time(fixture: &SourceFixture, name: &str, bytes: impl AsRef<[u8]>) {
    fixture.append_file(name, bytes);
    File::options().append(true).open(fixture.resolve_path(name)).unwrap().set_modified(SystemTime::now()).unwrap();
}

/// Reads all available records, and returns the reported split states other than `Backlog`.
fn read_idle_states(reader: &mut FileSourceReader) -> Vec<(SplitId, SplitState)> {
    let mut output = SourceOutput::default();
    reader.next_scan_time = Some(Instant::now());
    while reader.read(&mut output).unwrap() == Supply::More {}
    let updates = output.split_updates.iter().filter(|update| update.state != Backlog);
    updates.map(|update| (update.split, update.state)).collect()
}

/// Moves the idle deadlines back, as if `seconds` had elapsed.
fn simulate_elapsed_seconds(reader: &mut FileSourceReader, seconds: u64) {
    for split in &mut reader.enumerator.splits {
        split.idle_deadline -= Duration::from_secs(seconds);
    }
}

#[test]
fn keeps_recently_modified_files_active_on_first_listing_and_after_restore() {
    let mut fixture = SourceFixture { follow: true, ..SourceFixture::new("") };
    append_with_current_time(&fixture, "a", "1\n");
    append_with_current_time(&fixture, "b", "2\n");
    append_with_current_time(&fixture, "c.gz", compress_gzip(b"3\n"));
    fixture.append_file("old", "4\n");
    assert_eq!(
        read_idle_states(&mut fixture.open_reader()),
        [(1, CaughtUp), (2, CaughtUp), (3, Finished), (4, Finished)]
    );
    fixture.run_job();
    let mut reader = fixture.open_reader();
    assert_eq!(read_idle_states(&mut reader), [(1, CaughtUp), (2, CaughtUp)]);
    simulate_elapsed_seconds(&mut reader, 4);
    assert_eq!(read_idle_states(&mut reader), []);
    simulate_elapsed_seconds(&mut reader, 60);
    assert_eq!(read_idle_states(&mut reader), [(1, Finished), (2, Finished)]);
}

#[test]
fn finishes_file_that_never_grew_after_newer_file_appears() {
    let fixture = SourceFixture { follow: true, ..SourceFixture::new("") };
    append_with_current_time(&fixture, "a", "1\n");
    append_with_current_time(&fixture, "b", "2\n");
    let mut reader = fixture.open_reader();
    read_idle_states(&mut reader);
    append_with_current_time(&fixture, "b", "3\n");
    append_with_current_time(&fixture, "c", "4\n");
    assert_eq!(read_idle_states(&mut reader), [(2, CaughtUp), (3, CaughtUp)]);
    simulate_elapsed_seconds(&mut reader, 4);
    assert_eq!(read_idle_states(&mut reader), [(1, Finished)]);
}

#[test]
fn keeps_compressed_files_open_until_their_end_when_many_are_paused() {
    let fixture = SourceFixture::new("");
    for index in 0..80 {
        fixture.append_file(&index.to_string(), compress_gzip(generate_lines(index * 50..index * 50 + 50).as_bytes()));
    }
    let lines = read_with_pauses(&mut fixture.open_reader(), |reader| {
        let splits = &reader.enumerator.splits;
        assert!(splits.iter().all(|split| split.is_open() || !split.is_pending || !split.position.is_started()));
        assert!(splits.iter().filter(|split| split.is_open()).count() <= 64);
    });
    assert_eq!(lines, generate_lines(0..4000).lines().collect::<Vec<_>>());
}

#[test]
fn samples_requested_files_first_and_reads_remainder_in_order() {
    for has_identities in [true, false] {
        let fixture = SourceFixture { has_identities, block_bytes: 8192, ..SourceFixture::new("") };
        for index in 0..100 {
            let content = generate_lines(index * 1500..(index + 1) * 1500).into_bytes();
            fixture.append_file(&format!("{index:02}"), if index % 3 == 0 { compress_gzip(&content) } else { content });
        }
        let mut reader = fixture.open_reader();
        let mut output = SourceOutput::default();
        let mut decoded = Decoded::default();
        let mut read_once = |reader: &mut FileSourceReader, splits_to_sample: Range<SplitId>| {
            output.splits_to_sample.extend(splits_to_sample);
            let supply = reader.read(&mut output).unwrap();
            decode_output(&mut output, &mut decoded);
            supply
        };
        let get_consumed_bytes =
            |reader: &FileSourceReader, index: usize| reader.enumerator.splits[index].position.consumed.length;
        for (min_bytes, max_bytes) in [(1, 512), (2048, 8192)] {
            // Split ids start at 1, so these are the files with the indexes 10 to 99.
            read_once(&mut reader, 11..101);
            while get_consumed_bytes(&reader, 99) < min_bytes {
                assert_eq!(read_once(&mut reader, 0..0), Supply::More);
            }
            assert!((10..100).all(|index| (min_bytes..=max_bytes).contains(&get_consumed_bytes(&reader, index))));
            assert!((0..10).all(|index| get_consumed_bytes(&reader, index) == 0));
            assert!(reader.enumerator.splits.iter().all(|split| !split.is_open()));
        }
        while read_once(&mut reader, 0..0) == Supply::More {}
        // The sort is stable, so it groups the lines by file and preserves the order within each file.
        decoded.records.sort_by_key(|line| parse_line_number(line) / 1500);
        assert!(decoded.records == generate_lines(0..150_000).lines().collect::<Vec<_>>());
    }
}

#[test]
fn prefetches_small_remote_files_once() {
    let mut fixture = SourceFixture { has_identities: false, ..SourceFixture::new("") };
    for index in 0..10 {
        fixture.append_file(&index.to_string(), generate_lines(index * 50..index * 50 + 50));
    }
    let mut reader = fixture.open_reader();
    let mut lines = Vec::new();
    fixture.run_tick(&mut reader, &Lines, &mut lines).unwrap();
    let start_time = Instant::now();
    while fixture.open_count.load(Ordering::SeqCst) < 10 {
        assert!(start_time.elapsed() < Duration::from_secs(60));
        std::thread::yield_now();
    }
    assert!(lines.len() <= 50);
    fixture.drain_reader(&mut reader, &Lines, &mut lines).unwrap();
    assert_eq!(lines, generate_lines(0..500).lines().collect::<Vec<_>>());
    assert_eq!(fixture.open_count.load(Ordering::SeqCst), 10);
}

#[test]
fn does_not_sample_file_before_its_rotated_version() {
    let mut fixture = SourceFixture::new("");
    fixture.append_file("app.log", generate_lines(0..500));
    fixture.run_tick(&mut fixture.open_reader(), &Lines, &mut Vec::new()).unwrap();
    fixture.rename_file("app.log", "app.log.1");
    fixture.append_file("app.log", generate_lines(500..1000));
    fixture.append_file("other", generate_lines(0..500));
    let mut reader = fixture.open_reader();
    let mut output = SourceOutput::default();
    output.splits_to_sample.extend(1..=3);
    reader.read(&mut output).unwrap();
    let started_names =
        reader.enumerator.splits.iter().filter(|split| split.position.is_started()).map(|split| &split.position.name);
    assert_eq!(started_names.collect::<Vec<_>>(), ["app.log.1", "other"]);
}
