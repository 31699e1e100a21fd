//! Owning pointers to librdkafka objects.

use std::ffi::{CString, c_int};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::error::{KafkaError, KafkaResult};

use crate::connectors::kafka::client_context::KafkaClientContext;

pub(super) type Client = rdkafka::client::Client<KafkaClientContext>;

/// A librdkafka object that is destroyed on drop. It borrows its client, so it cannot outlive the client.
pub(super) struct Handle<'client, T> {
    pointer: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T),
    client: PhantomData<&'client Client>,
}

impl<'client, T> Handle<'client, T> {
    /// Takes ownership of `pointer`. If it is null, this returns librdkafka's last error.
    ///
    /// # Safety
    /// `pointer` must be null, or point to an object that the caller owns and that `destroy` releases.
    pub unsafe fn new(_: &'client Client, pointer: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> KafkaResult<Self> {
        let pointer = NonNull::new(pointer).ok_or_else(get_last_error)?;
        Ok(Self { pointer, destroy, client: PhantomData })
    }

    pub fn as_ptr(&self) -> *mut T {
        self.pointer.as_ptr()
    }
}

impl<T> Drop for Handle<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the caller of `new` guaranteed that `destroy` releases the object, and this handle is its only owner.
        unsafe { (self.destroy)(self.as_ptr()) }
    }
}

/// Returns a handle to the topic `name`. It does not contact a broker.
pub(super) fn create_topic_handle<'client>(
    client: &'client Client,
    name: &str,
) -> KafkaResult<Handle<'client, sys::rd_kafka_topic_t>> {
    let name = CString::new(name)?;
    // SAFETY: `rd_kafka_topic_new` copies the name and returns an owned reference. A null configuration selects the
    // client's default.
    unsafe {
        let topic = sys::rd_kafka_topic_new(client.native_ptr(), name.as_ptr(), ptr::null_mut());
        Handle::new(client, topic, sys::rd_kafka_topic_destroy)
    }
}

pub(super) fn create_queue(client: &Client) -> KafkaResult<Handle<'_, sys::rd_kafka_queue_t>> {
    // SAFETY: `client` is valid, and `rd_kafka_queue_new` returns an owned queue.
    unsafe { Handle::new(client, sys::rd_kafka_queue_new(client.native_ptr()), sys::rd_kafka_queue_destroy) }
}

/// Returns the error of the last librdkafka call that failed on this thread.
pub(super) fn get_last_error() -> KafkaError {
    // SAFETY: `rd_kafka_last_error` only reads a thread-local value.
    KafkaError::Global(unsafe { sys::rd_kafka_last_error() }.into())
}

/// Converts `timeout` to librdkafka's milliseconds, saturating on overflow.
pub(super) fn to_timeout_millis(timeout: Duration) -> c_int {
    timeout.as_millis().try_into().unwrap_or(c_int::MAX)
}
