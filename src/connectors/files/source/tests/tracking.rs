//! Tests with files that are renamed, rotated, replaced or rewritten.

use super::fixture::{NO_LINES, SourceFixture, compress_gzip, generate_lines};
use crate::formats::Lines;
use crate::io::Supply;

/// Returns a fixture whose checkpoint has consumed the line `one` of the file `log`. The line `two` is unread.
fn create_partly_read_log(input_path: &'static str, has_identities: bool) -> SourceFixture {
    let mut fixture = SourceFixture { has_identities, ..SourceFixture::new(input_path) };
    fixture.append_file("log", "one\n");
    assert_eq!(fixture.run_job(), ["one"]);
    fixture.append_file("log", "two\n");
    fixture
}

/// Returns the variants with a directory or a single file as the input, each with and without file identities.
fn create_partly_read_log_variants() -> [SourceFixture; 4] {
    [
        create_partly_read_log("", true),
        create_partly_read_log("", false),
        create_partly_read_log("log", true),
        create_partly_read_log("log", false),
    ]
}

#[test]
fn reads_remainder_of_rotated_file_before_its_successor() {
    let rotations: [fn(&SourceFixture); 3] = [
        |fixture| fixture.rename_file("log", "log.1"),
        |fixture| fixture.append_file("log-20240131", fixture.read_file("log")),
        |fixture| {
            fixture.rename_file("log", "log.1");
            fixture.compress_file("log.1");
        },
    ];
    for rotate_log in rotations {
        for mut fixture in create_partly_read_log_variants() {
            rotate_log(&fixture);
            fixture.overwrite_file("log", "three\n");
            assert_eq!(fixture.run_job(), ["two", "three"]);
            assert_eq!(fixture.run_job(), NO_LINES);
        }
    }
}

#[test]
fn fails_on_rewritten_or_truncated_file_until_it_is_restored_or_renamed() {
    for (content, expected_error) in [("ONE\ntwo\n", "log was rewritten"), ("", "log was truncated")] {
        for write_file in
            [SourceFixture::overwrite_file as fn(&SourceFixture, &str, &'static str), SourceFixture::replace_file]
        {
            for mut fixture in create_partly_read_log_variants() {
                write_file(&fixture, "log", content);
                fixture.assert_job_fails(expected_error);
                write_file(&fixture, "log", "one\ntwo\n");
                assert_eq!(fixture.run_job(), ["two"]);
            }
        }
    }
    let mut fixture = create_partly_read_log("", true);
    fixture.overwrite_file("log", "other\n");
    fixture.rename_file("log", "new");
    assert_eq!(fixture.run_job(), ["other"]);
}

#[test]
fn detects_change_in_middle_of_large_file() {
    let mut fixture = SourceFixture { block_bytes: 100_000, ..SourceFixture::new("log") };
    fixture.append_file("log", generate_lines(0..150_000));
    let mut reader = fixture.open_reader();
    fixture.read_available_lines(&mut reader);
    fixture.append_file("log", "more\n");
    assert_eq!(fixture.read_available_lines(&mut reader), ["more"]);
    fixture.overwrite_file("log", generate_lines(0..150_000).replace("line 70000", "LINE 70000") + "more\nagain\n");
    fixture.assert_job_fails("rewritten");
}

#[test]
fn reads_new_file_with_same_content_as_another_file() {
    for has_identities in [true, false] {
        let mut fixture = create_partly_read_log("", has_identities);
        fixture.append_file("duplicate", "one\ntwo\n");
        assert_eq!(fixture.run_job(), ["two", "one", "two"]);
    }
    let mut fixture = create_partly_read_log("", true);
    fixture.remove_file("log");
    fixture.append_file("duplicate", "one\n");
    fixture.append_file("duplicate.gz", compress_gzip(b"one\n"));
    assert_eq!(fixture.run_job(), ["one", "one"]);
}

#[test]
fn does_not_reread_renamed_or_restored_file() {
    for has_identities in [true, false] {
        let mut fixture = create_partly_read_log("", has_identities);
        fixture.rename_file("log", "moved");
        assert_eq!(fixture.run_job(), ["two"]);
        fixture.rename_file("moved", ".hidden");
        assert_eq!(fixture.run_job(), NO_LINES);
        fixture.rename_file(".hidden", "moved");
        fixture.append_file("moved", "three\n");
        assert_eq!(fixture.run_job(), ["three"]);
        fixture.remove_file("moved");
        assert_eq!(fixture.run_job(), NO_LINES);
        fixture.append_file("moved", "another\n");
        assert_eq!(fixture.run_job(), ["another"]);
    }
}

#[test]
fn reads_removed_file_again_when_it_is_redelivered() {
    let mut fixture = SourceFixture::new("");
    for _ in 0..2 {
        fixture.append_file("batch", "same\n");
        assert_eq!(fixture.run_job(), ["same"]);
        fixture.remove_file("batch");
        assert_eq!(fixture.run_job(), NO_LINES);
        // The next file must get a later creation time, which is part of its identity, and file times are coarse.
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

#[test]
fn reads_files_with_same_names_after_input_changes() {
    let mut fixture = SourceFixture::new("");
    for (name, content) in [("january/a", "one\n"), ("february/a", "two\n"), ("copy/a", "two\nthree\n")] {
        fixture.append_file(name, content);
    }
    for (input_path, expected) in
        [("january", &["one"][..]), ("february", &["two"]), ("copy/a", &["three"]), ("", &["two"])]
    {
        fixture.input_path = input_path;
        assert_eq!(fixture.run_job(), expected, "{input_path}");
    }
}

#[test]
fn skips_editor_backup_instead_of_treating_it_as_rotation() {
    for input_path in ["", "log"] {
        let mut fixture = create_partly_read_log(input_path, true);
        fixture.rename_file("log", "log~");
        fixture.append_file("log", "one\nTWO\n");
        assert_eq!(fixture.run_job(), ["TWO"]);
        assert_eq!(fixture.run_job(), NO_LINES);
    }
}

#[test]
fn reads_siblings_of_single_file_only_if_rotated_from_it() {
    let mut fixture = SourceFixture::new("log");
    fixture.append_file("log.9", "older\n");
    fixture.append_file("log", "");
    assert_eq!(fixture.run_job(), NO_LINES);
    fixture.append_file("log.1", "copied\n");
    fixture.append_file("other", "unrelated\n");
    fixture.overwrite_file("log", "one\n");
    assert_eq!(fixture.run_job(), ["copied", "one"]);
    fixture.append_file("log.2", "a backup\n");
    fixture.append_file("log", "two\n");
    assert_eq!(fixture.run_job(), ["two"]);
}

#[test]
fn follow_reads_no_duplicates_during_copy_and_truncate_rotation() {
    for input_path in ["", "log"] {
        let mut fixture = SourceFixture { follow: true, ..SourceFixture::new(input_path) };
        fixture.append_file("log", generate_lines(0..100));
        let mut reader = fixture.open_reader();
        assert_eq!(fixture.read_available_lines(&mut reader).len(), 100);
        fixture.append_file("log.1", fixture.read_file("log"));
        fixture.append_file("log", "after the copy\n");
        assert_eq!(fixture.read_available_lines(&mut reader), ["after the copy"]);
        fixture.overwrite_file("log", "fresh\n");
        assert_eq!(fixture.read_available_lines(&mut reader), ["fresh"]);
        fixture.compress_file("log.1");
        fixture.follow = false;
        assert_eq!(fixture.run_job(), NO_LINES);
    }
}

#[test]
fn follow_does_not_defer_file_with_similar_name_and_other_content() {
    let mut fixture = SourceFixture { follow: true, ..create_partly_read_log("", true) };
    fixture.append_file("log-2", "unrelated\n");
    assert_eq!(fixture.run_job(), ["two", "unrelated"]);
}

#[test]
fn lists_again_when_file_changes_between_listing_and_opening() {
    let mut fixture = SourceFixture::new("");
    fixture.append_file("a", generate_lines(0..200));
    fixture.append_file("b", "old\n");
    fixture.append_file("c", "moved\n");
    let mut reader = fixture.open_reader();
    let mut lines = Vec::new();
    fixture.run_tick(&mut reader, &Lines, &mut lines).unwrap();
    fixture.rename_file("b", "b.1");
    fixture.append_file("b", "new\n");
    fixture.rename_file("c", "d");
    while fixture.run_tick(&mut reader, &Lines, &mut lines).unwrap() == Supply::More {}
    assert_eq!(lines[199..], ["line 199", "new", "old", "moved"]);
}

#[cfg(unix)]
#[test]
fn ignores_symlink_to_tracked_file() {
    let mut fixture = SourceFixture::new("");
    for (name, line) in [("day-1", "one"), ("day-2", "two")] {
        fixture.append_file(name, format!("{line}\n"));
        std::os::unix::fs::symlink(name, fixture.resolve_path(".link")).unwrap();
        fixture.rename_file(".link", "current");
        assert_eq!(fixture.run_job(), [line]);
    }
}
