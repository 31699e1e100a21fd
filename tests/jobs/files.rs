//! The file source, the file sink and the stdout sink, tested through the word count.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use crate::support::{Sandbox, assert_running_counts, generate_text, split_lines};

fn build_arguments<'a>(input: &'a str, output: &'a str, extra_arguments: &[&'a str]) -> Vec<&'a str> {
    [&["--input", input, "--output", output, "--interval", "200ms", "--workers", "2"], extra_arguments].concat()
}

#[test]
fn reads_same_words_with_bom_crlf_or_compression() {
    let sandbox = Sandbox::new();
    let input_text = generate_text(1, 2000);
    sandbox.append_file("in/windows.txt", format!("\u{FEFF}{}", input_text.trim_end().replace('\n', "\r\n")));
    sandbox.append_file("in/old/words.zst", zstd::encode_all(input_text.as_bytes(), 1).unwrap());
    let mut gzip_encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip_encoder.write_all(input_text.as_bytes()).unwrap();
    sandbox.append_file("in/words.gz", gzip_encoder.finish().unwrap());
    sandbox.run_job("word_count", &build_arguments("in", "out", &[])).assert_exit(0, &[]);
    assert_running_counts(&input_text.repeat(3), &sandbox.read_output("out"));
}

#[test]
fn reports_invalid_input_and_resumes_after_fix() {
    let sandbox = Sandbox::new();
    let mut input_text = generate_text(2, 10_000);
    let run_job = || sandbox.run_job("word_count", &build_arguments("words.txt", "out", &[]));
    run_job().assert_exit(1, &["the input words.txt does not exist"]);
    sandbox.append_file("words.txt", [input_text.as_bytes(), b"caf\xE9\n"].concat());
    run_job().assert_exit(1, &["words.txt, line 10001", "not valid UTF-8"]);
    input_text += "café\n";
    sandbox.append_file("edited", &input_text);
    fs::rename(sandbox.path("edited"), sandbox.path("words.txt")).unwrap();
    run_job().assert_exit(0, &[]);
    assert_running_counts(&input_text, &sandbox.read_output("out"));
    fs::write(sandbox.path("words.txt"), "other words\n").unwrap();
    run_job().assert_exit(1, &["words.txt was truncated", "`reset`"]);
}

#[test]
fn reads_followed_log_exactly_once_across_rotations_and_kills() {
    let sandbox = Sandbox::new();
    let mut input_text = String::new();
    let is_processed = |input_text: &str| sandbox.read_output("out").len() >= input_text.lines().count() * 10;
    sandbox.append_file("app.log", "");
    for round in 0..4 {
        let mut job = sandbox.start_job("word_count", &build_arguments("app.log", "out", &["--follow"]));
        let chunks = [0, 1, 2].map(|chunk_index| generate_text(round * 3 + chunk_index, 50));
        sandbox.append_file("app.log", &chunks[0]);
        input_text += &chunks[0];
        job.wait_until("all input is processed", |_| is_processed(&input_text));
        sandbox.append_file("app.log", &chunks[1]);
        fs::rename(sandbox.path("app.log"), sandbox.path(&format!("app.log-{round}"))).unwrap();
        sandbox.append_file("app.log", &chunks[2]);
        input_text += &chunks[1..].concat();
        if round % 2 == 0 {
            job.wait_until("the rotated input is processed", |_| is_processed(&input_text));
        }
        job.kill();
    }
    sandbox.run_job("word_count", &build_arguments("app.log", "out", &[])).assert_exit(0, &[]);
    assert_running_counts(&input_text, &sandbox.read_output("out"));
}

#[test]
fn skips_output_and_checkpoints_inside_input_directory() {
    let sandbox = Sandbox::new();
    let input_text = generate_text(3, 100);
    sandbox.append_file("data/words", &input_text);
    let arguments = build_arguments("data", "data/counts", &["--path", "data/saved"]);
    for _ in 0..2 {
        sandbox.run_job("word_count", &arguments).assert_exit(0, &[]);
    }
    assert_running_counts(&input_text, &sandbox.read_output("data/counts"));
}

#[test]
fn does_not_republish_deleted_output_files() {
    let sandbox = Sandbox::new();
    sandbox.append_file("words", "a b\n");
    sandbox.run_job("word_count", &build_arguments("words", "out", &[])).assert_exit(0, &[]);
    for name in sandbox.list_output_files("out") {
        fs::remove_file(sandbox.path("out").join(name)).unwrap();
    }
    sandbox.append_file("words", "a\n");
    sandbox.run_job("word_count", &build_arguments("words", "out", &[])).assert_exit(0, &[]);
    assert_eq!(sandbox.read_output("out"), ["a,2"]);
}

#[test]
fn prints_complete_lines_and_does_not_restart_on_closed_pipe() {
    let sandbox = Sandbox::new();
    let input_text = generate_text(4, 5000);
    sandbox.append_file("words", &input_text);
    let stdout = sandbox.run_job("word_count", &build_arguments("words", "stdout", &[])).assert_exit(0, &[]).stdout;
    assert_running_counts(&input_text, &split_lines(&stdout));

    let flags = ["--fresh", "--restart", r#"fixed_delay(attempts = 3, delay = "10ms")"#];
    let mut command = sandbox.build_command("word_count", &build_arguments("words", "stdout", &flags));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // Closes the read end of the pipe.
    child.stdout = None;
    let output = child.wait_with_output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{log}");
    assert_eq!(log.matches("standard output was closed").count(), 1, "{log}");
}
