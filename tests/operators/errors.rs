//! Fallible operators and dead letters.

use stream_job::io::BadRecord;
use stream_job::prelude::*;
use stream_job::testing::TestJob;
use stream_job::{ErrorKind, Failed};

use crate::support::{inject_random_low_memory_restart, randomize_low_memory_settings};

/// Adds the source `words`. The timestamp of a word is its length.
fn add_word_source(job: &Job) -> Stream<String> {
    let words = job.test_source::<&str>("words").map(str::to_owned);
    words.assign_timestamps_and_watermarks(|word| word.len() as i64, WatermarkStrategy::for_monotonous_timestamps())
}

fn build_parse_failure(word: &str) -> Failed<String> {
    Failed { record: word.to_owned(), cause: "invalid digit found in string".to_owned() }
}

#[test]
fn fails_job_with_source_location_on_try_map_error() {
    let job = TestJob::new(|job| add_word_source(job).try_map(|word| word.parse::<u8>()).test_sink("out"));
    let mut harness = job.start();
    assert_eq!(harness.feed("words", ["1", "22"]).timed_output::<u8>("out"), [(1, 1), (2, 22)]);
    let error = harness.fails(|harness| harness.feed("words", ["x"]));
    assert_eq!(error.kind(), ErrorKind::Job);
    assert!(error.to_string().contains("invalid digit") && error.to_string().contains(file!()), "{error}");
}

#[test]
fn emits_try_map_errors_as_dead_letters() {
    let job = TestJob::new(|job| {
        let (numbers, dead_letters) = add_word_source(job).try_map_with_dead_letters(|word| word.parse::<u8>());
        numbers.test_sink("out");
        dead_letters.test_sink("dead letters");
    });
    let mut harness = job.start();
    harness.feed("words", ["1", "xx", "123", "four"]);
    assert_eq!(harness.timed_output::<u8>("out"), [(1, 1), (3, 123)]);
    assert_eq!(
        harness.timed_output::<Failed<String>>("dead letters"),
        [(2, build_parse_failure("xx")), (4, build_parse_failure("four"))]
    );
}

#[test]
fn fails_job_on_error_in_process_function_or_timer() {
    let job = TestJob::new(|job| {
        let process = add_word_source(job).key_by(String::len).process::<()>("parse");
        process
            .try_on_timer(|timer, _, _| Err(format!("too late at {}", timer.time).into()))
            .try_process_element(|word, ctx, _| {
                ctx.register_event_time_timer(word.parse()?);
                Ok(())
            })
            .test_sink("out");
    });
    let error = job.start().fails(|harness| harness.feed("words", ["x"]));
    assert_eq!(error.kind(), ErrorKind::Job);
    assert_eq!(error.to_string(), "process `parse`: invalid digit found in string");
    let error = job.start().fails(|harness| harness.feed("words", ["7"]).end_input());
    assert_eq!(error.to_string(), "process `parse`: too late at 7");
}

#[test]
fn reports_message_and_location_of_panic_in_process_function() {
    let job = TestJob::new(|job| {
        add_word_source(job)
            .key_by(String::len)
            .process::<()>("p")
            .process_element(|word, _, _| panic!("cannot process {word}"))
            .test_sink("out");
    });
    let error = job.start().fails(|harness| harness.feed("words", ["foo"])).to_string();
    assert!(error.contains("cannot process foo") && error.contains(file!()), "{error}");
}

#[test]
fn emits_process_function_errors_as_dead_letters() {
    let job = TestJob::new(|job| {
        let mut process = add_word_source(job).key_by(|_| ()).process("sum");
        let sum = process.value_state("sum");
        let (sums, dead_letters) = process.process_element_with_dead_letters(move |word, ctx, out| {
            sum.update(ctx, sum.value(ctx).unwrap_or(0) + word.parse::<u32>()?);
            out.extend(sum.value(ctx));
            Ok(())
        });
        sums.test_sink("out");
        dead_letters.test_sink("dead letters");
    });
    let mut harness = job.start();
    assert_eq!(harness.feed("words", ["1", "x", "2"]).output::<u32>("out"), [1, 3]);
    assert_eq!(harness.output::<Failed<String>>("dead letters"), [build_parse_failure("x")]);
}

#[derive(JobConfig)]
struct Config {
    input: Input,
    #[config(default = true)]
    reads_dead_letters: bool,
}

#[stream_job(name = "numbers")]
fn decode_numbers(job: &Job, config: &Config) {
    let (numbers, dead_letters) = job.source_with_dead_letters::<u32>("numbers", &config.input, Json);
    numbers.test_sink("out");
    if config.reads_dead_letters {
        dead_letters.test_sink("dead letters");
    }
}

#[test]
fn emits_one_dead_letter_per_undecodable_record_across_restarts() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let job = TestJob::of(decode_numbers);
    let mut harness = randomize_low_memory_settings(&job, rng).start();
    let build_line = |line_number: u32| match line_number % 100 {
        7 => b"{oops".to_vec(),
        50 => b"\"t\xE9o\"".to_vec(),
        _ => line_number.to_string().into_bytes(),
    };
    for first_line_number in (1..=1000).step_by(50) {
        harness.feed_lines("numbers", (first_line_number..first_line_number + 50).map(build_line));
        inject_random_low_memory_restart(&mut harness, &job, rng);
    }
    let (invalid_numbers, valid_numbers): (Vec<u32>, Vec<u32>) =
        (1..=1000).partition(|line_number| [7, 50].contains(&(line_number % 100)));
    assert_eq!(harness.output::<u32>("out"), valid_numbers);
    let dead_letters = harness.output::<BadRecord>("dead letters");
    assert!(dead_letters.iter().all(|record| !record.cause.is_empty()));
    let expected: Vec<_> =
        invalid_numbers.into_iter().map(|number| (build_line(number), format!("input, line {number}"))).collect();
    assert_eq!(dead_letters.into_iter().map(|record| (record.raw, record.position)).collect::<Vec<_>>(), expected);
}

#[test]
fn fails_on_undecodable_record_if_dead_letters_are_unused() {
    let mut harness = TestJob::of(decode_numbers).set("reads_dead_letters", false).start();
    let error = harness.fails(|harness| harness.feed_lines("numbers", ["1", "x"]));
    assert_eq!(error.kind(), ErrorKind::Input);
    let message = error.to_string();
    assert!(message.contains("line 2") && message.contains("nothing reads the source's second stream"), "{message}");
    assert!(!message.contains("source_with_dead_letters"), "{message}");
}
