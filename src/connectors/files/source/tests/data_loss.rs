//! Tests with files that are removed before they are completely read.

use std::fs;

use super::fixture::{SourceFixture, generate_lines};
use crate::connectors::files::source::FileSourceReader;
use crate::formats::Lines;
use crate::io::Supply;

struct DeletionScenario {
    has_identities: bool,
    /// Whether the running reader detects the deletion, instead of the next run.
    is_running: bool,
    /// Whether the user restores the file, instead of creating `<name>.lost`.
    is_restored: bool,
}

/// Returns all eight combinations.
fn generate_deletion_scenarios() -> impl Iterator<Item = DeletionScenario> {
    (0..8).map(|bits| DeletionScenario {
        has_identities: bits & 1 > 0,
        is_running: bits & 2 > 0,
        is_restored: bits & 4 > 0,
    })
}

/// Returns a reader that has listed the files `a`, `b` and `c`, and has read only the start of `a`.
fn open_reader_with_unread_files(fixture: &mut SourceFixture) -> FileSourceReader {
    fixture.append_file("a", generate_lines(0..500));
    fixture.append_file("b", "bbb\n");
    fixture.append_file("c", "ccc\n");
    let mut reader = fixture.open_reader();
    fixture.run_tick(&mut reader, &Lines, &mut Vec::new()).unwrap();
    reader
}

#[test]
fn fails_on_deleted_partly_read_file_until_it_is_restored_or_marked_lost() {
    for DeletionScenario { has_identities, is_running, is_restored } in generate_deletion_scenarios() {
        let mut fixture = SourceFixture { has_identities, ..SourceFixture::new("") };
        fixture.append_file("a", generate_lines(0..500));
        fixture.append_file("b", generate_lines(500..510));
        let mut reader = fixture.open_reader();
        let mut lines = Vec::new();
        fixture.run_tick(&mut reader, &Lines, &mut lines).unwrap();
        let read_line_count = lines.len();
        fixture.remove_file("a");
        let message = if is_running {
            fixture.drain_reader(&mut reader, &Lines, &mut lines).unwrap_err().to_string()
        } else {
            fixture.run_failing_job().1
        };
        assert!(
            message.contains(&format!("({read_line_count} lines) were read")) && message.contains("a.lost"),
            "{message}"
        );
        let expected_numbers = if is_restored { read_line_count..510 } else { 500..510 };
        if is_restored {
            fixture.append_file("a", generate_lines(0..500));
        } else {
            fixture.append_file("a.lost", "");
        }
        assert_eq!(fixture.run_job(), generate_lines(expected_numbers).lines().collect::<Vec<_>>());
    }
}

#[test]
fn fails_on_deleted_unread_file_until_it_is_restored_or_marked_lost() {
    for DeletionScenario { has_identities, is_running, is_restored } in generate_deletion_scenarios() {
        let mut fixture = SourceFixture { has_identities, ..SourceFixture::new("") };
        let mut reader = open_reader_with_unread_files(&mut fixture);
        fixture.remove_file("b");
        fixture.append_file("b.1", "unrelated\n");
        let message = if is_running {
            fixture.drain_reader(&mut reader, &Lines, &mut Vec::new()).unwrap_err().to_string()
        } else {
            fixture.run_failing_job().1
        };
        assert!(message.contains("before any of it was read") && message.contains("b.lost"), "{message}");
        let (name, content) = if is_restored { ("b", "bbb\n") } else { ("b.lost", "") };
        fixture.append_file(name, content);
        assert!(fixture.run_job().join("\n").ends_with(&format!("line 499\n{content}unrelated\nccc")));
    }
}

#[test]
fn reports_no_loss_for_renamed_or_compressed_unread_file() {
    let moves: [fn(&SourceFixture); 2] =
        [|fixture| fixture.rename_file("b", "b-renamed"), |fixture| fixture.compress_file("b")];
    for (move_file, has_identities) in moves.into_iter().flat_map(|move_file| [(move_file, true), (move_file, false)]) {
        let mut fixture = SourceFixture { has_identities, ..SourceFixture::new("") };
        let mut reader = open_reader_with_unread_files(&mut fixture);
        let mut lines = Vec::new();
        move_file(&fixture);
        while fixture.run_tick(&mut reader, &Lines, &mut lines).unwrap() == Supply::More {}
        assert_eq!(lines[lines.len() - 2..], ["bbb", "ccc"]);
    }
}

#[test]
fn reports_loss_when_one_new_file_matches_two_removed_files() {
    let mut fixture = SourceFixture { has_identities: false, ..SourceFixture::new("") };
    open_reader_with_unread_files(&mut fixture);
    fixture.remove_file("b");
    fixture.rename_file("c", "d");
    fixture.assert_job_fails("before any of it was read");
}

#[test]
fn reports_loss_when_new_file_has_same_size_and_later_time() {
    let mut fixture = SourceFixture { has_identities: false, ..SourceFixture::new("") };
    open_reader_with_unread_files(&mut fixture);
    fixture.remove_file("b");
    fs::write(fixture.resolve_path("d"), "ddd\n").unwrap();
    fixture.assert_job_fails("before any of it was read");
}

#[test]
fn reports_no_loss_for_deleted_temporary_file() {
    let mut fixture = SourceFixture::new("");
    fs::write(fixture.resolve_path("tmp"), "just written\n").unwrap();
    let mut reader = open_reader_with_unread_files(&mut fixture);
    fixture.remove_file("tmp");
    assert_eq!(fixture.read_available_lines(&mut reader).last().unwrap(), "ccc");
}
