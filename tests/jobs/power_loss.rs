//! Checks the order of a job's system calls: no file is published or deleted before its dependencies are synced.
#![cfg(target_os = "linux")]

mod checker;
mod disk;
mod trace;

use std::path::PathBuf;
use std::process::Command;

use self::checker::{CHECKPOINT_PATH, OUTPUT_PATH, check_durability, get_file_name, is_permanent};
use self::trace::{FileOperation, Syscall};
use crate::support::{BACKENDS, JobProcess, Sandbox, generate_text, get_environment};

/// Traces three runs, a `savepoint`, a `restore` and a `reset`. Returns the sandbox's path and the system calls.
fn trace_job_lifecycle(backend: &str) -> (PathBuf, Vec<Syscall>) {
    let sandbox = Sandbox::new();
    let flags = ["--input", "in", "--output", OUTPUT_PATH, "--path", CHECKPOINT_PATH, "--keep", "1", "--workers", "2"];
    let commands: [&[&str]; 6] = [&[], &["savepoint", "saved/one"], &[], &["restore", "saved/one"], &[], &["reset"]];
    for (seed, arguments) in (0..).zip(commands) {
        sandbox.append_file("in", generate_text(seed, 20));
        let job_command = sandbox.build_command("word_count", &[arguments, &flags, &["--backend", backend]].concat());
        let mut strace = Command::new("strace");
        strace.args(["-f", "-y", "-qq", "-s", "100000", "-A", "-o", "trace", "-e", "signal=none"]);
        strace.args(["-e", trace::SYSCALL_FILTER]).arg(job_command.get_program()).args(job_command.get_args());
        strace.current_dir(sandbox.path("")).env_clear().envs(get_environment(&job_command));
        strace.env("TMPDIR", sandbox.path("tmp").canonicalize().unwrap());
        JobProcess::spawn(strace).wait().assert_exit(0, &[]);
    }
    let root = sandbox.path("").canonicalize().unwrap();
    let syscalls = trace::parse_trace(&std::fs::read_to_string(root.join("trace")).unwrap(), &root);
    (root, syscalls)
}

#[test]
#[ignore = "needs strace"]
fn syncs_dependencies_before_publishing_or_deleting() {
    for backend in BACKENDS {
        let (root, syscalls) = trace_job_lifecycle(backend);
        let counts = check_durability(&root, &syscalls).unwrap();
        assert!(counts.manifests >= 12, "{counts:?}");
        assert!(counts.commit_markers >= 11, "{counts:?}");
        assert!(counts.published_segments >= 6, "{counts:?}");
        assert!(counts.released_segments >= 6, "{counts:?}");
        assert!(counts.deleted_files >= 12, "{counts:?}");

        // The working directory is on the same file system, so data files are hard-linked instead of copied.
        let working_directory = root.join("tmp");
        let checkpoint_directory = root.join(CHECKPOINT_PATH);
        let is_linked_upload = |syscall: &&Syscall| {
            matches!(&syscall.operation, FileOperation::Link(from, to)
                if from.starts_with(&working_directory) && to.starts_with(&checkpoint_directory))
        };
        assert!(syscalls.iter().filter(is_linked_upload).count() >= 12);
    }
}

#[test]
#[ignore = "needs strace"]
fn checker_detects_missing_or_late_sync() {
    let (root, syscalls) = trace_job_lifecycle("fs");
    check_durability(&root, &syscalls).unwrap();
    // Each case removes the syncs of the paths with a suffix. `DIRECTORY/*` matches the temporary files in `DIRECTORY`.
    let missing_sync_cases = [
        ("shared/*", "is created while the content of"),
        ("/shared", "_metadata is created while the directory entry"),
        ("/new", "_metadata is created while the directory entry"),
        ("/markers", "_metadata is created while the directory entry"),
        ("chk-0/*", "_metadata is created while the content of"),
        ("/chk-0", "-0 is created while the directory entry"),
        ("/receipts", "the commit marker of its checkpoint is not synced"),
        ("totals/0/*", "staged is created while the content of"),
        ("totals/0", "marker is created while the directory entry"),
        ("/other", "marker is created while the directory entry"),
        ("one", "one/_metadata is created while the directory entry"),
    ];
    for (suffix, expected_fragment) in missing_sync_cases {
        let is_removed = |syscall: &Syscall| match (&syscall.operation, suffix.strip_suffix("/*")) {
            (FileOperation::Sync(path), Some(directory)) => {
                path.parent().unwrap().ends_with(directory) && !is_permanent(&root, path)
            }
            (FileOperation::Sync(path), None) => path.to_str().unwrap().ends_with(suffix),
            _ => false,
        };
        let remaining_syscalls: Vec<_> = syscalls.iter().filter(|syscall| !is_removed(syscall)).cloned().collect();
        let error = check_durability(&root, &remaining_syscalls).expect_err(suffix);
        assert!(error.contains(expected_fragment), "{suffix}: {error}");
    }

    // In each case, the syncs of one directory that start after the last output file is published never return.
    let is_publication = |syscall: &&Syscall| {
        matches!(&syscall.operation, FileOperation::Rename(_, to)
            if get_file_name(to).starts_with("part-"))
    };
    let last_publication_line = syscalls.iter().rfind(is_publication).unwrap().end_line;
    let late_sync_cases = [(OUTPUT_PATH, "/part-"), ("receipts", "is deleted while a power loss would roll back")];
    for (directory, expected_fragment) in late_sync_cases {
        let mut delayed_syscalls = syscalls.clone();
        for syscall in &mut delayed_syscalls {
            if let FileOperation::Sync(path) = &syscall.operation
                && path.ends_with(directory)
                && syscall.start_line > last_publication_line
            {
                syscall.end_line = usize::MAX;
            }
        }
        let error = check_durability(&root, &delayed_syscalls).expect_err(directory);
        assert!(error.contains(expected_fragment), "{directory}: {error}");
    }
}
