//! A cooperative scheduler on the simulated clock. Each simulated thread is a coroutine that runs until it yields.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::types::{Millis, ProcessId};
use super::world;

const STACK_BYTES: usize = 512 << 10;
/// A schedule that resumes tasks this many times is in a livelock. Most need fewer than a thousand steps.
const MAX_STEP_COUNT: usize = 50_000;

/// What a suspended task waits for.
#[derive(Clone, Copy)]
enum YieldReason {
    SleepUntil(Millis),
    /// A call of [`notify_waiters`] in the same process, or the deadline.
    AwaitNotification {
        deadline: Option<Millis>,
    },
    /// The end of all other tasks.
    AwaitOtherTasks,
}

struct Task {
    process_id: ProcessId,
    yield_reason: YieldReason,
    coroutine: Coroutine<(), YieldReason, ()>,
}

thread_local! {
    /// The yielder of the running task.
    static YIELDER: Cell<Option<NonNull<Yielder<(), YieldReason>>>> = const { Cell::new(None) };
    /// Tasks that the scheduler has not picked up yet.
    static SPAWNED_TASKS: RefCell<Vec<Task>> = const { RefCell::new(Vec::new()) };
    static HAS_NOTIFICATION: Cell<bool> = const { Cell::new(false) };
    static STACK_POOL: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Starts a task in the process `process_id`.
pub fn spawn_in_process(process_id: ProcessId, body: impl FnOnce() + 'static) {
    let stack = STACK_POOL.with_borrow_mut(Vec::pop).unwrap_or_else(|| DefaultStack::new(STACK_BYTES).unwrap());
    let coroutine = Coroutine::with_stack(stack, |yielder: &Yielder<(), YieldReason>, ()| {
        YIELDER.set(Some(yielder.into()));
        body();
        YIELDER.set(None);
    });
    let task = Task { process_id, yield_reason: YieldReason::SleepUntil(0), coroutine };
    SPAWNED_TASKS.with_borrow_mut(|spawned_tasks| spawned_tasks.push(task));
}

/// Starts a task in the current process.
pub fn spawn(body: impl FnOnce() + 'static) {
    spawn_in_process(world::with(|world| world.current_process_id), body);
}

#[expect(unsafe_code, reason = "a store call inside the code under test has no other way to reach its yielder")]
fn suspend_task(reason: YieldReason) {
    let yielder = YIELDER.take().expect("only a task can yield");
    // SAFETY: a task sets `YIELDER` when it starts or resumes, and clears it when it yields or returns. So this is the
    // running task's yielder, which lives on that task's stack.
    unsafe { yielder.as_ref() }.suspend(reason);
    YIELDER.set(Some(yielder));
}

pub fn sleep(duration: Millis) {
    suspend_task(YieldReason::SleepUntil(world::now() + duration));
}

/// Makes the tasks of the current process that are in [`wait_until`] check their conditions again.
pub fn notify_waiters() {
    HAS_NOTIFICATION.set(true);
}

/// Waits until `condition` holds. Returns `false` if `deadline` is reached first.
pub fn wait_until(deadline: Option<Millis>, condition: impl Fn() -> bool) -> bool {
    while !condition() {
        if deadline.is_some_and(|deadline| deadline <= world::now()) {
            return false;
        }
        suspend_task(YieldReason::AwaitNotification { deadline });
    }
    true
}

/// Waits until every other process has exited and every delayed write has taken effect.
pub fn wait_for_other_tasks() {
    suspend_task(YieldReason::AwaitOtherTasks);
}

/// Terminates the current process immediately, with all of its tasks.
pub fn exit_process() -> ! {
    world::with(|world| world.current_process_mut().has_exited = true);
    suspend_task(YieldReason::AwaitNotification { deadline: None });
    unreachable!("a task was resumed after its process exited");
}

/// Runs the tasks until all have finished or an invariant is violated.
pub fn run_tasks() {
    let mut tasks: Vec<Task> = Vec::new();
    for step in 0.. {
        SPAWNED_TASKS.with_borrow_mut(|spawned_tasks| tasks.append(spawned_tasks));
        if tasks.is_empty() || world::with(|world| world.oracle.has_failed()) {
            break;
        }
        let Some(task_index) = advance_to_next_task(&tasks).filter(|_| step < MAX_STEP_COUNT) else {
            world::with(|world| world.oracle.report_failure("a process is in a deadlock or a livelock".to_owned()));
            break;
        };
        let process_id = tasks[task_index].process_id;
        match tasks[task_index].coroutine.resume(()).as_yield() {
            Some(reason) => tasks[task_index].yield_reason = reason,
            None => destroy_task(tasks.remove(task_index)),
        }
        if HAS_NOTIFICATION.take() {
            for task in &mut tasks {
                if task.process_id == process_id && matches!(task.yield_reason, YieldReason::AwaitNotification { .. }) {
                    task.yield_reason = YieldReason::SleepUntil(0);
                }
            }
        }
        if world::with(|world| world.current_process_mut().has_exited) {
            SPAWNED_TASKS.with_borrow_mut(|spawned_tasks| tasks.append(spawned_tasks));
            for task in tasks.extract_if(.., |task| task.process_id == process_id) {
                destroy_task(task);
            }
        }
    }
    for task in tasks {
        destroy_task(task);
    }
}

/// Finds the task with the earliest wake time, advances the clock to that time, and makes its process the current one.
///
/// Returns the task's index, or `None` if every task is blocked.
fn advance_to_next_task(tasks: &[Task]) -> Option<usize> {
    world::with(|world| {
        let get_wake_time = |task: &Task| match task.yield_reason {
            YieldReason::SleepUntil(time) | YieldReason::AwaitNotification { deadline: Some(time) } => {
                Some(time.max(world.processes[task.process_id].paused_until))
            }
            YieldReason::AwaitNotification { deadline: None } => None,
            YieldReason::AwaitOtherTasks => (tasks.len() == 1).then_some(0),
        };
        let (wake_time, task_index) =
            tasks.iter().enumerate().filter_map(|(index, task)| Some((get_wake_time(task)?, index))).min()?;
        world.now = world.now.max(wake_time);
        world.current_process_id = tasks[task_index].process_id;
        Some(task_index)
    })
}

/// Unwinds `task` if it is suspended, and returns its stack to the pool.
fn destroy_task(mut task: Task) {
    task.coroutine.force_unwind();
    STACK_POOL.with_borrow_mut(|pool| pool.push(task.coroutine.into_stack()));
}

/// Clears the scheduler state that a panic may have left behind.
pub fn reset_scheduler() {
    YIELDER.set(None);
    HAS_NOTIFICATION.set(false);
    for task in SPAWNED_TASKS.take() {
        destroy_task(task);
    }
}
