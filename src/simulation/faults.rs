//! Fault injection. Every request to a simulated store or to the simulated broker passes through this module.

use std::fmt::Arguments;

use super::fault_rates::{FaultRates, choose_delay};
use super::tasks;
use super::world::{self, CONTROLLER_PROCESS_ID, World};
use crate::error::{Error, Result};

/// The outcome of a request as its sender observes it.
enum FaultOutcome {
    Succeeded,
    Failed,
    TimedOut,
    Crashed,
}

/// Sends a read request, which calls `read` unless a fault prevents it. `description` goes into the trace.
pub fn send_read<T>(description: Arguments<'_>, read: impl FnOnce(&mut World) -> Result<T>) -> Result<T> {
    complete_request(inject_faults(description), read)
}

/// Sends a write request, which calls `write`. After a timeout or a crash, that call may still happen later.
pub fn send_write<T>(description: Arguments<'_>, write: impl FnOnce(&mut World) -> Result<T> + 'static) -> Result<T> {
    let outcome = inject_faults(description);
    let is_applied_later = match outcome {
        FaultOutcome::TimedOut => true,
        FaultOutcome::Crashed => fastrand::bool(),
        FaultOutcome::Succeeded | FaultOutcome::Failed => false,
    };
    if !is_applied_later {
        return complete_request(outcome, write);
    }
    let sender_id = world::with(|world| world.current_process_id);
    let is_tracing = world::with(|world| world.trace.is_some());
    let description = if is_tracing { description.to_string() } else { String::new() };
    let delay = if fastrand::u8(..4) == 0 { 0 } else { choose_delay() };
    tasks::spawn_in_process(CONTROLLER_PROCESS_ID, move || {
        tasks::sleep(delay);
        world::trace_event(format_args!("DELAYED WRITE of process {sender_id}: {description}"));
        // The sender no longer waits for the result.
        let _ = world::with(write);
    });
    complete_request(outcome, |_| unreachable!("the request timed out or its process crashed"))
}

/// Yields to the other tasks for the request's latency, and chooses its outcome.
fn inject_faults(description: Arguments<'_>) -> FaultOutcome {
    let rates = world::with(|world| {
        if world.current_process_id == CONTROLLER_PROCESS_ID { FaultRates::default() } else { world.fault_rates }
    });
    let should_inject = |rate: u32| rate > 0 && fastrand::u32(..1000) < rate;
    world::with(|world| {
        if should_inject(rates.pause) {
            let duration = choose_delay();
            world.trace_event(format_args!("is paused for {duration} ms"));
            world.current_process_mut().paused_until = world.now + duration;
        }
        if should_inject(rates.clock_jump) {
            world.current_process_mut().clock_skew_millis = rates.choose_clock_skew();
        }
    });
    tasks::sleep(if should_inject(rates.delay) { choose_delay() } else { fastrand::u64(1..4) });
    let (outcome, trace_suffix) = if should_inject(rates.crash) {
        (FaultOutcome::Crashed, ": KILLED")
    } else if should_inject(rates.error) {
        (FaultOutcome::Failed, ": FAILS")
    } else if should_inject(rates.timeout) {
        (FaultOutcome::TimedOut, ": TIMES OUT")
    } else {
        (FaultOutcome::Succeeded, "")
    };
    world::with(|world| {
        world.trace_event(format_args!("{description}{trace_suffix}"));
        world.current_process_mut().has_failed_request |= !matches!(outcome, FaultOutcome::Succeeded);
    });
    outcome
}

fn complete_request<T>(outcome: FaultOutcome, execute: impl FnOnce(&mut World) -> Result<T>) -> Result<T> {
    match outcome {
        FaultOutcome::Succeeded => world::with(execute),
        FaultOutcome::Failed | FaultOutcome::TimedOut => Err(Error::io("a simulated fault")),
        FaultOutcome::Crashed => tasks::exit_process(),
    }
}
