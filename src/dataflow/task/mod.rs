//! A task: the operator instances that one worker runs, and the ports that connect them.

mod builder;
mod exchange_operators;
mod operator;
mod output_port;
mod publisher;
mod stages;
mod timer_queue;

pub use builder::{TaskBuilder, TaskEnvironment};
pub(super) use exchange_operators::{ExchangeReader, ExchangeWriter};
pub use operator::{Operator, OperatorSnapshot, StagedPart, Tick};
pub use output_port::{AnyOutputPort, BufferedOutput, OutputPort};
pub use publisher::{Clock, RetryingPublisher, cancellation_error};
pub use stages::Task;
pub use timer_queue::TimerQueue;
