//! Restores across builds: `shop_v2` from the checkpoints of `shop_v1`, and the current build from committed fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use stream_job::io::CheckpointId;

use crate::support::{BACKENDS, FILE_FLAGS, ProcessOutput, Sandbox, list_files, sort_lines};

const CHECKPOINT_DIRECTORY: &str = ".checkpoints/shop-local";
const FIRST_ORDERS: &str = "ann 5 1000\nann 7 61000\nbob 3 62000\n";
const FIRST_RESULTS: [&str; 7] = [
    "basket ann 1 5",
    "basket ann 2 12",
    "basket bob 1 3",
    "largest ann 5",
    "largest ann 7",
    "largest bob 3",
    "minute ann 0 1",
];
const NEXT_ORDER: &str = "ann 2 63000\n";
const NEXT_RESULTS: [&str; 4] = ["basket ann 3 14", "largest ann 7", "minute ann 60000 2", "minute bob 60000 1"];
const REMINDERS: [&str; 4] =
    ["remind ann 101000 [5, 7, 2]", "remind ann 161000 []", "remind ann 163000 []", "remind bob 162000 [3]"];

fn run_shop(sandbox: &Sandbox, example: &str, arguments: &[&str]) -> ProcessOutput {
    sandbox.run_job(example, &[arguments, &FILE_FLAGS].concat())
}

/// Runs `shop_v1` on [`FIRST_ORDERS`] in a new sandbox. Its last checkpoint has open windows and pending timers.
fn create_v1_checkpoint(backend: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", FIRST_ORDERS);
    let flags = ["--keep-windows-open", "--backend", backend, "--workers", "2", "--interval", "1h"];
    run_shop(&sandbox, "shop_v1", &flags).assert_exit(0, &[]);
    assert_output(&sandbox, &[&FIRST_RESULTS]);
    sandbox
}

/// Asserts that the output consists of the rows of all `expected_groups`, in any order.
#[track_caller]
fn assert_output(sandbox: &Sandbox, expected_groups: &[&[&str]]) {
    let mut expected_rows = expected_groups.concat();
    expected_rows.sort_unstable();
    assert_eq!(sort_lines(sandbox.read_output("out")), expected_rows);
}

fn find_latest_manifest(checkpoint_directory: &Path) -> PathBuf {
    let parse_id = |name: &String| name.strip_suffix("/_metadata")?.parse::<CheckpointId>().ok();
    let latest_id = list_files(checkpoint_directory).iter().filter_map(parse_id).max().unwrap();
    checkpoint_directory.join(format!("{latest_id}/_metadata"))
}

/// Deletes the last checkpoint, which records that all output is published, to simulate a kill just before it.
fn delete_final_checkpoint(sandbox: &Sandbox) {
    let directory = sandbox.path(CHECKPOINT_DIRECTORY);
    fs::remove_dir_all(find_latest_manifest(&directory).parent().unwrap()).unwrap();
    fs::remove_dir_all(directory.join("receipts")).unwrap();
    assert!(fs::read_to_string(find_latest_manifest(&directory)).unwrap().contains(r#""sink":"report""#));
}

fn copy_directory(source: &Path, destination: &Path) {
    for name in list_files(source) {
        fs::create_dir_all(destination.join(&name).parent().unwrap()).unwrap();
        fs::copy(source.join(&name), destination.join(&name)).unwrap();
    }
}

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(name)
}

#[test]
fn restores_state_by_name_after_field_and_graph_changes() {
    for backend in BACKENDS {
        let sandbox = create_v1_checkpoint(backend);
        sandbox.append_file("in", NEXT_ORDER);
        let output = run_shop(&sandbox, "shop_v2", &["--backend", backend, "--workers", "2"]);
        output.assert_exit(0, &["dropped the state of `reminders`"]);
        assert_output(&sandbox, &[&FIRST_RESULTS, &NEXT_RESULTS]);
    }
}

#[test]
fn rejects_incompatible_build_before_fencing_running_job() {
    let sandbox = create_v1_checkpoint("fs");
    let mut old_job = sandbox.start_job("shop_v1", &[&["--follow", "--interval", "50ms"][..], &FILE_FLAGS].concat());
    old_job.wait_for_log("resumed from");
    let list_epoch_markers = || list_files(&sandbox.path(CHECKPOINT_DIRECTORY).join("markers"));
    let epoch_markers = list_epoch_markers();
    let cases: [(&str, &[&str]); 4] = [
        ("retype", &["`baskets`", "the field `total` was `u64` and is now `string`", r#"migrate_state("baskets", 2,"#]),
        ("retype migrate panic", &["the migration has a bug"]),
        ("resize", &["`minutes`", "windows of 1min", "windows of 30s", r#"job.drop_state("minutes")"#]),
        ("rename", &[r#"job.rename("largest", "records")"#, r#"job.rename("orders", "purchases")"#]),
    ];
    for (changes, log_fragments) in cases {
        // While the old job is paused, it cannot delete the state files that the dry run of a migration reads.
        old_job.send_signal("STOP");
        run_shop(&sandbox, "shop_v2", &["--changes", changes]).assert_exit(1, log_fragments);
        old_job.send_signal("CONT");
    }
    assert_eq!(list_epoch_markers(), epoch_markers);
    old_job.terminate().assert_exit(0, &[]);
    assert_output(&sandbox, &[&FIRST_RESULTS]);
}

#[test]
fn runs_migration_only_once() {
    for backend in BACKENDS {
        let sandbox = create_v1_checkpoint(backend);
        let run_v2 = |changes| {
            let flags = ["--backend", backend, "--workers", "2", "--keep-windows-open", "--changes", changes];
            run_shop(&sandbox, "shop_v2", &flags)
        };
        run_v2("retype migrate").assert_exit(0, &["migrated `baskets` from version 1 to 2"]);
        sandbox.append_file("in", NEXT_ORDER);
        run_v2("retype migrate panic").assert_exit(0, &[]);
        assert_output(&sandbox, &[&FIRST_RESULTS, &["basket ann 3 12+2", "largest ann 7"]]);
        run_shop(&sandbox, "shop_v2", &["--changes", "retype"]).assert_exit(1, &["migrated to version 2"]);
    }
}

#[test]
fn preserves_positions_watermarks_and_unpublished_output_on_rename() {
    for was_published in [true, false] {
        let sandbox = create_v1_checkpoint("fs");
        delete_final_checkpoint(&sandbox);
        if !was_published {
            fs::remove_dir_all(sandbox.path("out")).unwrap();
        }
        run_shop(&sandbox, "shop_v2", &["--changes", "rename"]).assert_exit(1, &[r#"job.rename("report", "results")"#]);
        // Bob's order is behind the restored watermark, so no window counts it.
        sandbox.append_file("in", format!("bob 1 2000\n{NEXT_ORDER}"));
        for _ in 0..2 {
            run_shop(&sandbox, "shop_v2", &["--changes", "rename map"]).assert_exit(0, &[]);
            assert_output(&sandbox, &[&FIRST_RESULTS, &NEXT_RESULTS, &["basket bob 2 4", "largest bob 3"]]);
        }
    }
}

#[test]
fn fires_timers_once_across_rescaling_and_backend_changes() {
    let sandbox = Sandbox::new();
    let mut expected_rows = Vec::new();
    let configurations = [("1", BACKENDS[0]), ("4", BACKENDS[BACKENDS.len() - 1]), ("3", BACKENDS[0])];
    for (round, (worker_count, backend)) in (1..).zip(configurations) {
        for user in 0..200 {
            // Some timers of a round fire one round later, and the others two rounds later.
            let time = round * 90_000 + user * 100;
            sandbox.append_file("in", format!("u{user} {user} {time}\n"));
            expected_rows.push(format!("basket u{user} {round} {}", round * user));
            expected_rows.push(format!("remind u{user} {}", time + 100_000));
        }
        let mut flags = vec!["--workers", worker_count, "--backend", backend];
        if round < 3 {
            flags.push("--keep-windows-open");
        }
        run_shop(&sandbox, "shop_v1", &flags).assert_exit(0, &[]);
    }
    let output = sandbox.read_output("out");
    let rows = output.iter().filter(|row| row.starts_with("basket") || row.starts_with("remind"));
    let rows = rows.map(|row| row.split(" [").next().unwrap().to_owned());
    assert_eq!(sort_lines(rows), sort_lines(expected_rows));
}

#[test]
fn checks_compatibility_against_schema_file() {
    let sandbox = Sandbox::new();
    let schema = run_shop(&sandbox, "shop_v1", &["schema"]).assert_exit(0, &[]).stdout;
    sandbox.append_file("schema.json", format!("\u{feff}{}", schema.replace('\n', "\r\n")));
    let check_schema =
        |changes| run_shop(&sandbox, "shop_v2", &["schema", "--check", "schema.json", "--changes", changes]);
    for compatible_changes in ["none", "retype migrate", "rename map"] {
        assert!(check_schema(compatible_changes).assert_exit(0, &[]).stdout.contains("can restore"));
    }
    check_schema("retype").assert_exit(1, &["`baskets`", "`total`"]);
    check_schema("rename").assert_exit(1, &[r#"job.rename("largest", "records")"#]);
    sandbox.append_file("other.json", "{}");
    let output = run_shop(&sandbox, "shop_v2", &["schema", "--check", "other.json"]);
    output.assert_exit(2, &["other.json", "`schema` command"]);
    assert!(!sandbox.path(".checkpoints").exists());
}

#[test]
fn restores_format_1_checkpoints_and_savepoints() {
    for writer_backend in BACKENDS {
        for reader_backend in BACKENDS {
            for kind in ["checkpoint", "savepoint"] {
                let sandbox = Sandbox::new();
                let fixture_path = get_fixture_path(&format!("{writer_backend}-{kind}"));
                sandbox.append_file("in", [FIRST_ORDERS, NEXT_ORDER].concat());
                if kind == "checkpoint" {
                    copy_directory(&fixture_path, &sandbox.path(CHECKPOINT_DIRECTORY));
                } else {
                    run_shop(&sandbox, "shop_v1", &["restore", fixture_path.to_str().unwrap()]).assert_exit(0, &[]);
                }
                let output = run_shop(&sandbox, "shop_v1", &["--backend", reader_backend, "--workers", "2"]);
                output.assert_exit(0, &["resumed from"]);
                assert_output(&sandbox, &[&FIRST_RESULTS, &NEXT_RESULTS, &REMINDERS]);
            }
        }
    }
}

#[test]
fn rejects_newer_format_version() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", FIRST_ORDERS);
    copy_directory(&get_fixture_path("fs-checkpoint"), &sandbox.path(CHECKPOINT_DIRECTORY));
    let manifest_path = find_latest_manifest(&sandbox.path(CHECKPOINT_DIRECTORY));
    let manifest = fs::read_to_string(&manifest_path).unwrap();
    fs::write(&manifest_path, manifest.replacen("checkpoint 1 ", "checkpoint 2 ", 1)).unwrap();
    for arguments in [&[][..], &["restore", manifest_path.to_str().unwrap()]] {
        run_shop(&sandbox, "shop_v1", arguments).assert_exit(1, &["format version 2, and this build reads version 1"]);
    }
    assert_output(&sandbox, &[]);
}
