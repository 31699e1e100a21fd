//! Process functions: keyed operators with state, timers and side outputs, like Flink's `KeyedProcessFunction`.
//!
//! 1. Call [`KeyedStream::process`](crate::KeyedStream::process), which returns a [`Process`] builder.
//! 2. Declare state ([`ValueState`], [`ListState`], [`MapState`]) and side outputs ([`OutputTag`]) on the builder. This
//!    replaces Flink's state descriptors and `open` method. Each declaration returns a handle that is `Copy`.
//! 3. If the function uses timers, set their callback with [`Process::on_timer`].
//! 4. Set the function for records with [`Process::process_element`], which returns the output stream.
//!
//! Both functions receive a [`ProcessContext`], which provides the current key, the time and the timers. Every method
//! of a state handle takes that context as its first argument.
//!
//! State methods do not return errors. If the state backend fails, the user function is unwound and the restart
//! strategy applies. In a program that is built with `panic = "abort"`, the error is logged and the process aborts.

mod builder;
mod context;
mod handle;
mod list_state;
mod map_state;
mod operator;
mod operator_state;
mod side_output;
mod storage;
mod ttl;
mod unwind;
mod value_state;

pub use super::timers::{TimeDomain, Timer};
pub use builder::{BoxError, Process};
pub use context::ProcessContext;
pub use list_state::ListState;
pub use map_state::MapState;
pub use side_output::OutputTag;
pub use ttl::{NoTtl, StateTtl};
pub use value_state::ValueState;
