//! The file source and the file sink on S3 and HDFS.

use std::collections::BTreeSet;
use std::sync::Arc;

use stream_job::__private::{Store, open};

use crate::job_support::{JobProcess, Sandbox, assert_running_counts, generate_text, split_lines};
use crate::support::{build_minio_config, generate_unique_location, get_service_variable};

fn read_output_rows(store: &dyn Store) -> Vec<String> {
    let names: BTreeSet<String> = store.list("in/counts").unwrap().into_iter().map(|file| file.name).collect();
    let part_files = names.iter().filter(|name| name.starts_with("in/counts/part-"));
    let content: Vec<u8> = part_files.flat_map(|name| store.get(name).unwrap()).collect();
    split_lines(&String::from_utf8(content).unwrap())
}

/// Runs the word count on `input_path` while the input grows and is rotated. The output directory is inside `in/`.
fn check_word_count_with_rotation(url_variable: &str, input_path: &str) {
    let sandbox = Sandbox::new();
    let location = generate_unique_location(url_variable);
    let store: Arc<dyn Store> = open(&location, &build_minio_config()).unwrap();
    let run_job = || {
        let input = location.join(input_path).to_string();
        let output = location.join("in/counts").to_string();
        let mut command =
            sandbox.build_command("word_count", &["--input", &input, "--output", &output, "--workers", "2"]);
        for name in ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
            command.env(name, get_service_variable(name));
        }
        JobProcess::spawn(command).wait()
    };
    run_job().assert_exit(1, &["does not exist"]);
    let inputs = [1, 2, 3].map(|seed| generate_text(seed, 1500));
    store.put("in/log", inputs[0].as_bytes()).unwrap();
    run_job().assert_exit(0, &[]);
    store.put("in/log.1.zst", &zstd::encode_all(inputs[..2].concat().as_bytes(), 1).unwrap()).unwrap();
    store.put("in/log", inputs[2].as_bytes()).unwrap();
    for _ in 0..2 {
        run_job().assert_exit(0, &[]);
    }
    assert_running_counts(&inputs.concat(), &read_output_rows(&*store));
}

#[test]
fn reads_and_writes_files_on_s3() {
    check_word_count_with_rotation("TEST_S3", "in");
    check_word_count_with_rotation("TEST_S3", "in/log");
}

#[test]
fn reads_and_writes_files_on_hdfs() {
    check_word_count_with_rotation("TEST_HDFS", "in");
    check_word_count_with_rotation("TEST_HDFS", "in/log");
}
