//! Runs the word count as a child process, with its checkpoints, input and output in remote stores.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use checkpoint_core::Secret;

use super::{Store, StoreFixture, create_fixture, create_mock_obs_fixture, list_names};
use crate::job_support::{
    BACKENDS, FILE_FLAGS, JobProcess, Sandbox, assert_running_counts, generate_text, list_files, split_lines,
};
use crate::support::obs::Faults;

/// Builds the command that runs the word count under the profile `prod`, with its checkpoints at the location of
/// `fixture` and the credentials of `fixture` in the standard environment variables.
pub fn build_word_count_command(sandbox: &Sandbox, fixture: &StoreFixture, arguments: &[&str]) -> Command {
    let mut command =
        sandbox.build_command("word_count", &["--profile", "prod", "--path", &fixture.location.to_string()]);
    let s3 = &fixture.config.s3;
    let obs = &fixture.config.obs;
    let expose_secret = |secret: &Option<Secret>| secret.as_ref().map(|secret| secret.expose().to_owned());
    let variables = [
        ("AWS_ENDPOINT_URL", s3.endpoint.clone()),
        ("AWS_ACCESS_KEY_ID", expose_secret(&s3.access_key)),
        ("AWS_SECRET_ACCESS_KEY", expose_secret(&s3.secret_key)),
        ("OBS_ENDPOINT", obs.endpoint.clone()),
        ("OBS_ACCESS_KEY_ID", expose_secret(&obs.access_key)),
        ("OBS_SECRET_ACCESS_KEY", expose_secret(&obs.secret_key)),
    ];
    command.args(arguments).envs(variables.into_iter().filter_map(|(name, value)| Some((name, value?))));
    // A restart would hide a failure from the test.
    command.env("STREAM_JOB_RESTART", "none");
    command
}

fn start_word_count(sandbox: &Sandbox, fixture: &StoreFixture, argument_groups: &[&[&str]]) -> JobProcess {
    JobProcess::spawn(build_word_count_command(sandbox, fixture, &argument_groups.concat()))
}

fn read_output_rows(store: &dyn Store) -> Vec<String> {
    let is_published = |name: &&String| !name.split('/').any(|component| component.starts_with(['.', '_']));
    let content = list_names(store, "").iter().filter(is_published).flat_map(|name| store.get(name).unwrap()).collect();
    split_lines(&String::from_utf8(content).unwrap())
}

/// Repeatedly adds input, starts the job and kills it at a random time, then runs it to the end of its input.
/// `add_input` receives the round number and the new text. Returns the entire input.
fn run_with_random_kills(
    sandbox: &Sandbox,
    fixture: &StoreFixture,
    io_flags: &[&str],
    add_input: impl Fn(u64, &str),
) -> String {
    let mut input_text = String::new();
    let mut rng = fastrand::Rng::with_seed(3);
    for round in 0..6 {
        let new_text = generate_text(round, 300);
        add_input(round, &new_text);
        input_text += &new_text;
        let flags = ["--workers", ["1", "2", "3"][rng.usize(..3)], "--backend", rng.choice(BACKENDS).unwrap()];
        let mut job = start_word_count(sandbox, fixture, &[io_flags, &flags, &["--follow", "--interval", "20ms"]]);
        job.wait_for_log(if round == 0 { "starting a new job" } else { "resumed from" });
        sleep(Duration::from_millis(rng.u64(..400)));
        assert_eq!(job.kill().exit_code, None);
    }
    let resume_message = format!("resumed from checkpoint {}/word-count/run-", fixture.location);
    let output = start_word_count(sandbox, fixture, &[io_flags, &["--keep", "1"]]).wait();
    output.assert_exit(0, &[&resume_message, "finished"]);
    let retained_files = list_names(&*fixture.open_store(), "");
    assert_eq!(retained_files.iter().filter(|name| name.ends_with("/_metadata")).count(), 1, "{retained_files:?}");
    input_text
}

fn check_remote_checkpoints_across_kills(fixture: &StoreFixture) {
    let sandbox = Sandbox::new();
    let input_text =
        run_with_random_kills(&sandbox, fixture, &FILE_FLAGS, |_, new_text| sandbox.append_file("in", new_text));
    assert_running_counts(&input_text, &sandbox.read_output("out"));
}

#[test]
fn restores_from_s3_after_kills() {
    check_remote_checkpoints_across_kills(&create_fixture("TEST_S3"));
}

#[test]
fn restores_from_hdfs_after_kills() {
    check_remote_checkpoints_across_kills(&create_fixture("TEST_HDFS"));
}

#[test]
fn restores_from_obs_after_kills_and_failed_requests() {
    let (fixture, server) = create_mock_obs_fixture();
    server.lock_state().faults.fail_every_nth_request = Some(23);
    server.lock_state().bucket.initiate_upload("jobs/word-count/left-by-a-killed-run");
    check_remote_checkpoints_across_kills(&fixture);
    assert_eq!(server.lock_state().bucket.list_incomplete_uploads(), [""; 0]);
}

fn check_remote_input_and_output_across_kills(url_variable: &str) {
    let sandbox = Sandbox::new();
    let [checkpoints, input, output] = [url_variable; 3].map(create_fixture);
    let io_flags = ["--input", &input.location.to_string(), "--output", &output.location.to_string()];
    let add_input =
        |round, new_text: &str| input.open_store().put(&format!("day={round}/words"), new_text.as_bytes()).unwrap();
    let input_text = run_with_random_kills(&sandbox, &checkpoints, &io_flags, add_input);
    assert_running_counts(&input_text, &read_output_rows(&*output.open_store()));

    let single_file_flags = ["--input", &input.location.join("day=2/words").to_string()];
    let job = start_word_count(&sandbox, &create_fixture(url_variable), &[&single_file_flags]);
    let stdout = job.wait().assert_exit(0, &["finished"]).stdout;
    assert_running_counts(&generate_text(2, 300), &split_lines(&stdout));
}

#[test]
fn reads_and_writes_s3_exactly_once_across_kills() {
    check_remote_input_and_output_across_kills("TEST_S3");
}

#[test]
fn reads_and_writes_hdfs_exactly_once_across_kills() {
    check_remote_input_and_output_across_kills("TEST_HDFS");
}

#[test]
fn finds_input_and_checkpoints_beyond_first_obs_listing_page() {
    let sandbox = Sandbox::new();
    let (fixture, server) = create_mock_obs_fixture();
    // Unrelated objects fill the first page of both prefixes.
    for index in 0..1000 {
        server.lock_state().bucket.insert_object(&format!("in/_logs/{index}"), b"x".into());
        server.lock_state().bucket.insert_object(&format!("jobs/word-count/notes/{index}"), b"x".into());
    }
    let input_text = generate_text(1, 100);
    server.lock_state().bucket.insert_object("in/first", input_text.clone().into());
    let flags = ["--input", "obs://my-bucket/in", "--output", "out", "--keep", "1"];
    start_word_count(&sandbox, &fixture, &[&flags]).wait().assert_exit(0, &["starting a new job"]);
    server.lock_state().bucket.insert_object("in/last", b"one more\n".into());
    start_word_count(&sandbox, &fixture, &[&flags]).wait().assert_exit(0, &["resumed from"]);
    assert_running_counts(&(input_text + "one more"), &sandbox.read_output("out"));
    assert_eq!(server.lock_state().bucket.list_keys().iter().filter(|key| key.ends_with("/_metadata")).count(), 1);
}

/// Reads the peak resident set size of `job`.
fn read_peak_memory_bytes(job: &JobProcess) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", job.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10
}

fn measure_directory_bytes(sandbox: &Sandbox, directory: &str) -> u64 {
    let directory = sandbox.path(directory);
    let get_file_bytes = |name: &String| fs::metadata(directory.join(name)).map_or(0, |metadata| metadata.len());
    list_files(&directory).iter().map(get_file_bytes).sum()
}

/// `TEST_OUTAGE_SECONDS` sets the duration of the outage. A short outage adds too little input to test the limits.
#[test]
#[cfg(target_os = "linux")]
fn applies_backpressure_and_loses_no_data_during_store_outage() {
    const MAX_GROWTH_BYTES: u64 = 48 << 20;
    let outage_seconds = std::env::var("TEST_OUTAGE_SECONDS").map_or(20, |seconds| seconds.parse().unwrap());
    let sandbox = Sandbox::new();
    let (fixture, server) = create_mock_obs_fixture();
    let batch: String = (0..200).map(|number| format!("{number:02000}\n")).collect();
    sandbox.append_file("in", &batch);
    let mut batch_count = 1;
    let flags = ["--follow", "--interval", "200ms", "--workers", "2"];
    let mut job = start_word_count(&sandbox, &fixture, &[&FILE_FLAGS, &flags]);
    job.wait_for_log("starting a new job");

    server.lock_state().faults.response_delay = Duration::from_millis(300);
    let previous_request_count = server.lock_state().requests.len();
    job.wait_until("several requests were delayed", |_| {
        server.lock_state().requests.len() > previous_request_count + 5
    });
    let initial_memory_bytes = read_peak_memory_bytes(&job);
    server.lock_state().faults.is_unavailable = true;
    let outage_started_at = Instant::now();
    while outage_started_at.elapsed().as_secs() < outage_seconds {
        sandbox.append_file("in", &batch);
        batch_count += 1;
        sleep(Duration::from_millis(100));
    }
    job.wait_for_log("returned 503 ServiceUnavailable");
    let input_bytes = batch_count * batch.len();
    let memory_growth_bytes = read_peak_memory_bytes(&job) - initial_memory_bytes;
    let disk_bytes = measure_directory_bytes(&sandbox, "tmp");
    println!("in bytes: input {input_bytes}, memory growth {memory_growth_bytes}, working files {disk_bytes}");
    assert!(memory_growth_bytes < MAX_GROWTH_BYTES);
    assert!((1..MAX_GROWTH_BYTES).contains(&disk_bytes));

    server.lock_state().faults = Faults::default();
    job.wait_until("the backlog is uploaded", |_| {
        server.lock_state().requests.iter().map(|request| request.body_bytes).sum::<usize>() > input_bytes
    });
    job.terminate().assert_exit(0, &["stopped"]);
    start_word_count(&sandbox, &fixture, &[&FILE_FLAGS]).wait().assert_exit(0, &["finished"]);
    // The words differ only in their last three digits.
    let word_suffixes: String = batch.lines().map(|word| format!("{} ", &word[1997..])).collect();
    let rows: Vec<String> = sandbox.read_output("out").iter().map(|row| row[1997..].to_owned()).collect();
    assert_running_counts(&word_suffixes.repeat(batch_count), &rows);
}

#[test]
fn reuses_upload_of_timed_out_checkpoint() {
    const LARGE_UPLOAD_BYTES: usize = 64 << 10;
    for backend in BACKENDS {
        let sandbox = Sandbox::new();
        let (fixture, server) = create_mock_obs_fixture();
        let mut rng = fastrand::Rng::with_seed(5);
        let mut generate_line = || (0..100).map(|_| rng.alphanumeric()).chain(['\n']).collect::<String>();
        let input_text: String = (0..10_000).map(|_| generate_line()).collect();
        sandbox.append_file("in", &input_text);
        server.lock_state().faults.block_uploads_from_bytes = Some(LARGE_UPLOAD_BYTES);
        let flags = ["--input", "in", "--backend", backend, "--workers", "1"];
        let short_timeout_flags = ["--output", "discard", "--interval", "500ms", "--timeout", "500ms"];
        let mut job = start_word_count(&sandbox, &fixture, &[&flags, &short_timeout_flags]);
        job.wait_until("three checkpoints time out", |job| {
            job.read_log().matches("the next checkpoint will include its data").count() >= 3
        });
        server.lock_state().faults.block_uploads_from_bytes = None;
        job.wait().assert_exit(0, &["finished"]);

        let body_sizes: Vec<usize> = server.lock_state().requests.iter().map(|request| request.body_bytes).collect();
        let uploaded_bytes: usize = body_sizes.iter().filter(|body_bytes| **body_bytes >= LARGE_UPLOAD_BYTES).sum();
        assert!(
            (1..2 * input_text.len()).contains(&uploaded_bytes),
            "{backend} uploaded {uploaded_bytes} bytes for {} bytes of input",
            input_text.len()
        );
        sandbox.append_file("in", &input_text);
        let output = start_word_count(&sandbox, &fixture, &[&flags]).wait().assert_exit(0, &["resumed from"]);
        assert_eq!(output.stdout.lines().filter(|row| row.ends_with(",2")).count(), 10_000);
    }
}
