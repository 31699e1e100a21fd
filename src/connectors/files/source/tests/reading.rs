//! Tests of listing, reading and resuming files that keep their names.

use std::fs::File;
use std::sync::Arc;
use std::time::Instant;

use checkpoint_core::{Input, StorageLocation};
use serde::Deserialize;

use super::fixture::{NO_LINES, SourceFixture, compress_gzip, generate_lines, read_with_pauses};
use crate::connectors::InputSource;
use crate::connectors::files::paths::{format_part_file_name, format_readme_path};
use crate::error::ErrorKind;
use crate::formats::{Csv, Lines};
use crate::io::{SegmentId, Source, SourceOutput, SplitState, Supply};

#[test]
fn reads_directory_in_name_order_without_hidden_files_checkpoints_or_job_output() {
    let mut fixture = SourceFixture::new("");
    let job_output = format!("out/date=1/{}", format_part_file_name(SegmentId::default(), "totals", "csv"));
    let other_output = job_output.replace("out/", "other/");
    let job_readme = format!("out/{}", format_readme_path("job-local", "totals"));
    let other_readme = format!("other/{}", format_readme_path("x", "totals"));
    for name in
        ["b", "a/z", "a/_x", ".git/c", "saved/job-local/chk", &job_output, &other_output, &job_readme, &other_readme]
    {
        fixture.append_file(name, format!("{name}\n"));
    }
    fixture.append_file("empty", "");
    assert_eq!(fixture.run_job(), ["a/z", "b", &other_output]);
    fixture.append_file("b", "more\n");
    fixture.append_file("0", "new\n");
    assert_eq!(fixture.run_job(), ["more", "new"]);
    assert_eq!(fixture.run_job(), NO_LINES);
}

#[test]
fn rejects_missing_input_and_position_of_another_source_type() {
    let fixture = SourceFixture::new("");
    let create_source =
        |name| InputSource::new(&Input::Files(StorageLocation::Local(fixture.resolve_path(name))), Arc::new(Lines));
    let error = create_source("*.txt").check(&fixture.create_context()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Input);
    assert!(error.to_string().contains("*.txt does not exist; glob patterns are not expanded"), "{error}");
    create_source("").check(&fixture.create_context()).unwrap();
    let error = create_source("")
        .open(&fixture.create_context(), serde_json::from_str(r#"[{"offset": 3}]"#).unwrap())
        .err()
        .unwrap();
    assert_eq!(error.kind(), ErrorKind::Checkpoint);
}

#[test]
fn emits_unterminated_last_line_and_accepts_only_appended_terminator() {
    for terminator_chunks in [&["\n"][..], &["\r\n"], &["\r", "\n"], &["\r"]] {
        let mut fixture = SourceFixture::new("a");
        fixture.append_file("a", "\u{FEFF}one\r\ntwo");
        assert_eq!(fixture.run_job(), ["one", "two"]);
        for chunk in terminator_chunks {
            fixture.append_file("a", chunk);
            assert_eq!(fixture.run_job(), NO_LINES);
        }
        fixture.append_file("a", "thr");
        assert_eq!(fixture.run_job(), ["thr"]);
        fixture.append_file("a", "ee\n");
        fixture.assert_job_fails("a, line 3: this line had no line break");
    }
}

#[test]
fn follow_waits_for_line_terminator() {
    let mut fixture = SourceFixture { follow: true, ..SourceFixture::new("a") };
    fixture.append_file("a", b"\xEF");
    let mut reader = fixture.open_reader();
    for (bytes, expected) in [(&b"\xBB\xBFon"[..], &[][..]), (b"e\r", &[]), (b"\ntwo\nthree", &["one", "two"])] {
        assert_eq!(fixture.read_available_lines(&mut reader), NO_LINES);
        fixture.append_file("a", bytes);
        assert_eq!(fixture.read_available_lines(&mut reader), expected);
    }
    fixture.follow = false;
    assert_eq!(fixture.run_job(), ["three"]);
}

#[test]
fn resumes_after_invalid_utf8_is_corrected() {
    for write_file in [SourceFixture::overwrite_file as fn(&SourceFixture, &str, String), SourceFixture::replace_file] {
        let mut fixture = SourceFixture::new("a");
        fixture.append_file(
            "a",
            [generate_lines(0..99).as_bytes(), b"l\xEFne 99\n", generate_lines(100..120).as_bytes()].concat(),
        );
        let (mut lines, error) = fixture.run_failing_job();
        assert!(error.contains("a, line 100: byte 2 (0xEF) is not valid UTF-8") && lines.len() > 80, "{error}");
        write_file(&fixture, "a", generate_lines(0..120));
        lines.extend(fixture.run_job());
        assert_eq!(lines, generate_lines(0..120).lines().collect::<Vec<_>>());
    }
}

#[test]
fn rejects_oversized_line_and_utf16() {
    let mut fixture = SourceFixture::new("a");
    fixture.append_file("a", "one\n");
    File::options().write(true).open(fixture.resolve_path("a")).unwrap().set_len(65 << 20).unwrap();
    let (mut lines, error) = fixture.run_failing_job();
    assert!(error.contains("a, line 2: the record is longer than the limit of 64 MiB"), "{error}");
    fixture.overwrite_file("a", "one\ntwo\n");
    lines.extend(fixture.run_job());
    assert_eq!(lines, ["one", "two"]);
    let mut fixture = SourceFixture::new("a");
    fixture.append_file("a", b"\xFF\xFEa\0\n\0");
    fixture.assert_job_fails("is encoded in UTF-16");
}

#[test]
fn resumes_compressed_files_and_rejects_truncated_or_corrupt_data() {
    for compress in [compress_gzip as fn(&[u8]) -> Vec<u8>, |bytes| zstd::encode_all(bytes, 1).unwrap()] {
        let mut fixture = SourceFixture { block_bytes: 1000, ..SourceFixture::new("a") };
        let compressed =
            [compress(generate_lines(0..500).as_bytes()), compress(generate_lines(500..1000).as_bytes())].concat();
        fixture.append_file("a", &compressed[..compressed.len() - 30]);
        let (mut lines, error) = fixture.run_failing_job();
        assert!(error.contains("the compressed data is truncated") && lines.len() > 300, "{error}");
        fixture.follow = true;
        lines.extend(fixture.run_job());
        fixture.append_file("a", &compressed[compressed.len() - 30..]);
        lines.extend(fixture.run_job());
        assert_eq!(lines, generate_lines(0..1000).lines().collect::<Vec<_>>());
        fixture.append_file("a", "this is not compressed at all");
        fixture.assert_job_fails("cannot be decompressed");
    }
}

#[test]
fn rereads_csv_header_after_restart() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Row {
        id: u8,
        note: String,
    }
    let mut fixture = SourceFixture::new("a");
    let mut rows = Vec::<Row>::new();
    for chunk in ["", "\u{FEFF}", "\r\n", "Note;ID", "\r", "\n\"a\n;b\";1\r\n", "c;2"] {
        fixture.append_file("a", chunk);
        fixture.run_job_with(&Csv, &mut rows).unwrap();
    }
    assert_eq!(rows, [Row { id: 1, note: "a\n;b".into() }, Row { id: 2, note: "c".into() }]);
    fixture.append_file("a", "\nd;x\n");
    let error = fixture.run_job_with(&Csv, &mut rows).unwrap_err().to_string();
    assert!(error.contains(r#"a, line 6: in column "id", "x" is not an integer"#), "{error}");
}

#[test]
fn reports_backlog_until_split_is_read() {
    use SplitState::{Backlog, CaughtUp, Finished};
    let fixture = SourceFixture { follow: true, ..SourceFixture::new("") };
    fixture.append_file("a", generate_lines(0..5));
    fixture.append_file("b", generate_lines(0..5));
    let mut reader = fixture.open_reader();
    let mut output = SourceOutput::default();
    let mut read_split_states = |paused_splits: &[u64]| {
        output.paused_splits = paused_splits.iter().copied().collect();
        reader.next_scan_time = Some(Instant::now());
        while reader.read(&mut output).unwrap() == Supply::More {}
        output.split_updates.drain(..).map(|update| (update.split, update.state)).collect::<Vec<_>>()
    };
    assert_eq!(read_split_states(&[1]), [(1, Backlog), (2, Backlog), (2, Finished)]);
    assert_eq!(read_split_states(&[]), [(1, Finished)]);
    fixture.append_file("a", "more\n");
    assert_eq!(read_split_states(&[]), [(1, Backlog), (1, CaughtUp)]);
    fixture.remove_file("a");
    assert_eq!(read_split_states(&[]), [(1, Finished)]);
}

#[test]
fn reads_all_paused_files_beyond_open_file_limit_and_completes_progress() {
    let fixture = SourceFixture::new("");
    let mut total_bytes = 0;
    for file_index in 0..100 {
        let content = generate_lines(file_index * 100..file_index * 100 + 100).into_bytes();
        let raw_bytes = if file_index % 2 == 0 { compress_gzip(&content) } else { content };
        total_bytes += raw_bytes.len() as u64;
        fixture.append_file(&file_index.to_string(), raw_bytes);
    }
    let context = fixture.create_context();
    let lines = read_with_pauses(&mut fixture.open_reader_with(&Lines, &context).unwrap(), |_| ());
    assert_eq!(lines, generate_lines(0..10_000).lines().collect::<Vec<_>>());
    assert_eq!(context.progress.completed_and_total(), (total_bytes, total_bytes));
}
