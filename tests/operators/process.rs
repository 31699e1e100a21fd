//! Timers, side outputs and validation of `process`. The tests of its state are in `state.rs`.

use std::collections::BTreeSet;
use std::time::Duration;

use stream_job::prelude::*;
use stream_job::process::Timer;
use stream_job::testing::TestJob;

use crate::support::{
    BACKENDS, inject_random_low_memory_restart, randomize_low_memory_settings, sort_by_key, with_small_memory_budget,
};

/// A key, a timestamp, and whether to register (`true`) or delete (`false`) the key's timer for that timestamp.
type TimerCommand = (u8, i64, bool);

fn add_command_source(job: &Job) -> KeyedStream<u8, TimerCommand> {
    job.test_source::<TimerCommand>("commands")
        .assign_timestamps_and_watermarks(|command| command.1, WatermarkStrategy::for_monotonous_timestamps())
        .key_by(|command| command.0)
}

/// Returns the timers that the timer at `time` registers (`true`) or deletes (`false`) for its key when it fires.
fn get_timer_changes(time: i64) -> Vec<(i64, bool)> {
    if time % 5 == 0 { vec![(time + 3, true), (time + 1, false)] } else { Vec::new() }
}

fn build_timer_job(domain: TimeDomain) -> TestJob {
    let update_timer = move |ctx: &ProcessContext<u8>, time, should_register| match (domain, should_register) {
        (TimeDomain::EventTime, true) => ctx.register_event_time_timer(time),
        (TimeDomain::EventTime, false) => ctx.delete_event_time_timer(time),
        (TimeDomain::ProcessingTime, true) => ctx.register_processing_time_timer(time),
        (TimeDomain::ProcessingTime, false) => ctx.delete_processing_time_timer(time),
    };
    let job = TestJob::new(move |job| {
        add_command_source(job)
            .process("timers")
            .on_timer(move |timer, ctx, out| {
                assert_eq!(timer.domain, domain);
                assert_eq!(ctx.timestamp(), (domain == TimeDomain::EventTime).then_some(timer.time));
                for (time, should_register) in get_timer_changes(timer.time) {
                    update_timer(ctx, time, should_register);
                }
                out.push((*ctx.current_key(), timer.time));
            })
            .process_element(move |(_, time, should_register), ctx, _| update_timer(ctx, time, should_register))
            .test_sink("fired");
    });
    job.manual_watermarks()
}

/// The reference model of the job that [`build_timer_job`] builds.
#[derive(Default)]
struct TimerModel {
    /// The time and the key of each registered timer.
    pending_timers: BTreeSet<(i64, u8)>,
    /// The key and the time of each fired timer, in firing order.
    fired_timers: Vec<(u8, i64)>,
}

impl TimerModel {
    fn apply_command(&mut self, (key, time, should_register): TimerCommand) {
        if should_register {
            self.pending_timers.insert((time, key));
        } else {
            self.pending_timers.remove(&(time, key));
        }
    }

    fn fire_timers_until(&mut self, now: i64) {
        while let Some(&(time, key)) = self.pending_timers.first()
            && time <= now
        {
            self.pending_timers.pop_first();
            self.fired_timers.push((key, time));
            for (time, should_register) in get_timer_changes(time) {
                self.apply_command((key, time, should_register));
            }
        }
    }
}

#[test]
fn timers_match_model_across_restarts() {
    for (seed, domain) in (0..8).zip([TimeDomain::EventTime, TimeDomain::ProcessingTime].into_iter().cycle()) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let job = build_timer_job(domain);
        let mut harness = randomize_low_memory_settings(&job, rng).start();
        let mut model = TimerModel::default();
        let mut now = 0;
        for _ in 0..25 {
            let commands: Vec<TimerCommand> =
                (0..rng.u32(..80)).map(|_| (rng.u8(..5), now + rng.i64(-5..40), rng.u8(..3) > 0)).collect();
            for &command in &commands {
                model.apply_command(command);
            }
            inject_random_low_memory_restart(harness.feed("commands", commands), &job, rng);
            let step_millis = rng.i64(0..3) * rng.i64(1..8);
            if domain == TimeDomain::ProcessingTime {
                model.fire_timers_until(now);
                harness.checkpoint().set_clock(now + step_millis);
            } else if step_millis > 0 {
                harness.watermark(now + step_millis);
            } else {
                continue;
            }
            now += step_millis;
            model.fire_timers_until(now);
            inject_random_low_memory_restart(&mut harness, &job, rng);
            assert_eq!(harness.output::<(u8, i64)>("fired").len(), model.fired_timers.len(), "seed {seed}");
        }
        harness.end_input();
        if domain == TimeDomain::EventTime {
            model.fire_timers_until(i64::MAX);
        }
        let fired_timers = sort_by_key(harness.output::<(u8, i64)>("fired"), |(key, _)| *key);
        assert_eq!(fired_timers, sort_by_key(model.fired_timers, |(key, _)| *key));
        assert_eq!(harness.restore().state_size(), model.pending_timers.len(), "seed {seed}");
    }
}

#[test]
fn fires_timers_of_all_keys_in_time_order_with_timer_timestamp() {
    let mut harness = build_timer_job(TimeDomain::EventTime).start();
    harness.feed::<TimerCommand>("commands", [(1, 9, true), (2, 4, true), (1, 2, true), (2, 4, true), (3, 7, true)]);
    assert_eq!(harness.watermark(7).timed_output::<(u8, i64)>("fired"), [(2, (1, 2)), (4, (2, 4)), (7, (3, 7))]);
}

#[test]
fn emits_processing_time_timer_output_ahead_of_watermark() {
    let mut harness = build_timer_job(TimeDomain::ProcessingTime).start();
    harness.feed::<TimerCommand>("commands", [(1, 9, true)]).watermark(500).set_clock(9);
    assert_eq!(harness.timed_output::<(u8, i64)>("fired"), [(501, (1, 9))]);
}

#[test]
fn restores_many_timers_of_one_key_and_fires_each_once() {
    for backend in BACKENDS {
        let mut harness = with_small_memory_budget(build_timer_job(TimeDomain::EventTime), backend).start();
        let timer_times = (0..30_000).map(|index| index * 5 + 2);
        harness.feed("commands", timer_times.clone().rev().map(|time| (7u8, time, true)));
        harness.watermark(50_000).checkpoint().restore_with(|job| job.workers(2)).end_input();
        assert!(harness.output::<(u8, i64)>("fired").into_iter().eq(timer_times.map(|time| (7, time))));
        assert_eq!(harness.restore().state_size(), 0);
    }
}

#[test]
fn stops_periodic_timer_at_end_of_input() {
    let job = TestJob::new(|job| {
        add_command_source(job)
            .process("periodic")
            .on_timer(|Timer { time, .. }, ctx, out| {
                ctx.register_event_time_timer(time + 10);
                out.push((*ctx.current_key(), time));
            })
            .process_element(|(_, time, should_register), ctx, _| {
                if should_register {
                    ctx.register_event_time_timer(time);
                }
            })
            .test_sink("fired");
    });
    for worker_count in [1, 3] {
        let mut harness = job.clone().manual_watermarks().workers(worker_count).start();
        harness.feed::<TimerCommand>("commands", [(1, 0, true), (2, 0, true), (3, 1000, false)]).end_input();
        // Each key's timer fires up to the maximum input timestamp, and then 16 more times.
        let expected: Vec<(u8, i64)> = (1..=2).flat_map(|key| (0..=116).map(move |index| (key, index * 10))).collect();
        assert_eq!(harness.sorted_output::<(u8, i64)>("fired"), expected);
        assert_eq!(harness.restore().state_keys::<(u8, i64)>("periodic/timers/event-time"), [(1, 1170), (2, 1170)]);
    }
}

#[test]
fn emits_typed_side_outputs_with_timestamp_of_record_or_timer() {
    let job = TestJob::new(|job| {
        let mut process = add_command_source(job).process("split");
        let (watermark_tag, watermarks) = process.side_output();
        let (message_tag, messages) = process.side_output();
        watermarks.test_sink("watermarks");
        messages.test_sink("messages");
        process
            .on_timer(move |_, ctx, _| ctx.output(watermark_tag, ctx.current_watermark()))
            .process_element(move |(key, time, _), ctx, out| {
                ctx.output(message_tag, format!("{key} at {}", ctx.current_processing_time()));
                ctx.register_event_time_timer(time + 1);
                out.push(key);
            })
            .test_sink("keys");
    });
    let mut harness = job.start();
    harness.set_clock(77).feed::<TimerCommand>("commands", [(1, 10, true), (2, 30, true)]).end_input();
    assert_eq!(harness.timed_output::<u8>("keys"), [(10, 1), (30, 2)]);
    assert_eq!(harness.timed_output::<String>("messages"), [(10, "1 at 77".into()), (30, "2 at 77".into())]);
    assert_eq!(harness.timed_output::<i64>("watermarks"), [(11, 29), (31, i64::MAX)]);
}

#[test]
fn allows_only_end_of_input_timer_on_stream_without_timestamps() {
    let job = TestJob::new(|job| {
        let process = job.test_source::<i64>("times").key_by(|_| ()).process("last");
        process
            .on_timer(|timer, _, out| out.push(timer.time))
            .process_element(|time, ctx, _| ctx.register_event_time_timer(time))
            .test_sink("fired");
    });
    assert_eq!(job.start().feed("times", [i64::MAX]).end_input().output::<i64>("fired"), [i64::MAX]);
    let error = job.start().fails(|harness| harness.feed("times", [5i64])).to_string();
    assert!(error.contains("process `last`") && error.contains("assign_timestamps_and_watermarks"), "{error}");
}

#[test]
fn reports_invalid_state_declarations_at_startup() {
    let job = TestJob::new(|job| {
        let mut process = add_command_source(job).process::<()>("p");
        process.value_state::<u8>("twice");
        process.list_state::<u8>("twice");
        process.value_state::<u8>("a/b");
        process.value_state_with_ttl::<u8>("brief", Duration::ZERO);
        process.process_element(|_, _, _| ()).test_sink("out");
    });
    let error = job.try_start().err().unwrap().to_string();
    for fragment in ["two states named `twice`", "\"a/b\" cannot name a state", "`p/brief` would expire"] {
        assert!(error.contains(fragment), "{error}");
    }
    let incomplete_job = TestJob::new(|job| {
        let _incomplete_builder = add_command_source(job).process::<()>("p");
    });
    assert!(incomplete_job.try_start().err().unwrap().to_string().contains("finish it with `process_element`"));
}

#[test]
fn fails_on_reentrant_or_cross_operator_state_access() {
    let job = TestJob::new(|job| {
        let mut first_process = add_command_source(job).process("first");
        let first_state = first_process.value_state::<u8>("own");
        let forwarded = first_process.process_element(move |command: TimerCommand, ctx, out| {
            let (_, _, is_reentrant) = command;
            first_state.modify(ctx, |_| {
                if is_reentrant {
                    first_state.clear(ctx);
                }
            });
            out.push(command);
        });
        let mut second_process = forwarded.key_by(|command| command.0).process::<()>("second");
        second_process.value_state::<u8>("own");
        second_process.process_element(move |_, ctx, _| first_state.clear(ctx)).test_sink("out");
    });
    let get_error = |is_reentrant| {
        job.start().fails(|harness| harness.feed::<TimerCommand>("commands", [(1, 1, is_reentrant)])).to_string()
    };
    let error = get_error(true);
    assert!(error.contains("the state `first/own` is used inside a closure"), "{error}");
    let error = get_error(false);
    assert!(error.contains("process `second`: the function uses a state or side output of another"), "{error}");
}

#[test]
fn fails_on_timer_registration_without_on_timer() {
    for domain in [TimeDomain::EventTime, TimeDomain::ProcessingTime] {
        let job = TestJob::new(move |job| {
            add_command_source(job)
                .process::<u8>("alarms")
                .process_element(move |(_, time, _), ctx, _| match domain {
                    TimeDomain::EventTime => ctx.register_event_time_timer(time),
                    TimeDomain::ProcessingTime => ctx.register_processing_time_timer(time),
                })
                .test_sink("fired");
        });
        let error = job.start().fails(|harness| harness.feed("commands", [(1_u8, 5_i64, true)])).to_string();
        assert!(error.contains("process `alarms`") && error.contains("add `on_timer`"), "{error}");
    }
}
