//! The worker threads. This is the only module that uses timely dataflow.
//!
//! Timely serves as a transport and a barrier: it moves messages between workers, and detects when a stage has received
//! all input of a tick. Partitioning, watermarks, back-pressure and checkpoints are implemented outside it.

mod dataflow;
mod event_loop;
mod network;
mod scheduler_loop;

use std::sync::Arc;
use std::thread::JoinHandle;

use network::TimelySocket;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{Allocator, Hooks};

use super::cluster::PeerConnections;
use super::context::AttemptContext;
use crate::error::Result;

/// Spawns the workers of this process and adds them to `threads`. They reach remote workers through `connections`.
///
/// Each worker restores its state, sends `WorkerReady`, and waits for the first tick.
pub fn spawn_workers(
    attempt: &Arc<AttemptContext>,
    connections: &mut PeerConnections,
    threads: &mut Vec<JoinHandle<()>>,
) -> Result<()> {
    let local_workers = &attempt.environment.connector_context.local_workers;
    let local_worker_count = local_workers.len();
    let hooks = Hooks::default();
    let builders = ProcessBuilder::new_typed_vector(local_worker_count, hooks.refill.clone(), hooks.spill.clone());
    if connections.is_empty() {
        return spawn_worker_threads(attempt, builders, |builder| Allocator::Process(builder.build()), threads);
    }

    // Timely expects one entry for each process, with `None` for this process.
    let sockets = (0..=connections.len())
        .map(|index| connections.get_mut(&index).and_then(TimelySocket::from_connection))
        .collect();
    let process_index = local_workers.start / local_worker_count;
    let (builders, network_guard) =
        initialize_networking_from_sockets(builders, sockets, process_index, local_worker_count, hooks)?;
    // Dropping the guard blocks until timely's network threads exit, which happens only when the connections close.
    attempt.events.spawn_thread("network".to_owned(), move || {
        drop(network_guard);
        Ok(())
    })?;
    spawn_worker_threads(attempt, builders, |builder| Allocator::Tcp(builder.build()), threads)
}

/// Spawns one worker for each of `allocator_builders`. An `Allocator` is not `Send`, so each thread builds its own.
fn spawn_worker_threads<B: Send + 'static>(
    attempt: &Arc<AttemptContext>,
    allocator_builders: Vec<B>,
    build_allocator: fn(B) -> Allocator,
    threads: &mut Vec<JoinHandle<()>>,
) -> Result<()> {
    let local_workers = attempt.environment.connector_context.local_workers.clone();
    for (worker_index, builder) in local_workers.zip(allocator_builders) {
        threads.push(attempt.events.spawn_thread(format!("worker-{worker_index}"), {
            let attempt = Arc::clone(attempt);
            move || event_loop::run_worker(&attempt, build_allocator(builder))
        })?);
    }
    Ok(())
}
