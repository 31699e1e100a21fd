//! The connection from an operator to the next operator of the same stage.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::dataflow::batch::{BATCH_RECORD_COUNT, Batch};
use crate::error::Result;

/// The input of an operator. It need not empty the batch that it receives.
type Collector<T> = Box<dyn FnMut(&mut Batch<T>) -> Result<()>>;

/// An output of an operator on one worker.
pub struct OutputPort<T> {
    collector: Rc<RefCell<Option<Collector<T>>>>,
    record_count: Arc<AtomicU64>,
}

impl<T> OutputPort<T> {
    /// Returns whether an operator consumes this output. The result is final once the whole task is built.
    pub fn is_connected(&self) -> bool {
        self.collector.borrow().is_some()
    }

    /// Runs the downstream operators of this stage on `batch`, and leaves `batch` empty.
    pub fn push(&self, batch: &mut Batch<T>) -> Result<()> {
        if !batch.records.is_empty() {
            self.record_count.fetch_add(batch.records.len() as u64, Ordering::Relaxed);
            if let Some(collector) = &mut *self.collector.borrow_mut() {
                collector(batch)?;
            }
        }
        batch.clear();
        Ok(())
    }

    pub(super) fn set_collector(&self, collector: Collector<T>) {
        self.collector.replace(Some(collector));
    }
}

/// A type-erased [`OutputPort`].
pub struct AnyOutputPort {
    collector: Rc<dyn Any>,
    record_count: Arc<AtomicU64>,
    record_type: &'static str,
}

impl AnyOutputPort {
    pub(super) fn new<T: 'static>(record_count: &Arc<AtomicU64>) -> Self {
        Self {
            collector: Rc::new(RefCell::new(None::<Collector<T>>)),
            record_count: Arc::clone(record_count),
            record_type: std::any::type_name::<T>(),
        }
    }

    /// Returns the typed port. If its record type is not `T`, the error is the name of the actual type.
    pub fn downcast<T: 'static>(&self) -> Result<OutputPort<T>, &'static str> {
        let collector = Rc::clone(&self.collector).downcast().map_err(|_| self.record_type)?;
        Ok(OutputPort { collector, record_count: Arc::clone(&self.record_count) })
    }
}

/// Collects single records into batches for an [`OutputPort`]. Its operator must flush it by the end of each tick.
pub struct BufferedOutput<T> {
    batch: Batch<T>,
    port: OutputPort<T>,
}

impl<T> BufferedOutput<T> {
    pub fn new(port: OutputPort<T>) -> Self {
        Self { batch: Batch::default(), port }
    }

    /// Adds `record`, and flushes the batch if it is full. Either all records of a stream have a `timestamp`, or none.
    #[inline]
    pub fn push(&mut self, record: T, timestamp: Option<i64>) -> Result<()> {
        self.batch.records.push(record);
        self.batch.timestamps.extend(timestamp);
        if self.batch.records.len() >= BATCH_RECORD_COUNT { self.flush() } else { Ok(()) }
    }

    /// Pushes the buffered records to the port.
    pub fn flush(&mut self) -> Result<()> {
        self.port.push(&mut self.batch)
    }
}
