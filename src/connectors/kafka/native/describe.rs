//! The `DescribeTopics` request, which returns a topic's id and the client's permissions on it.

use std::ffi::{CStr, CString};
use std::time::Duration;
use std::{ptr, slice};

use rdkafka::bindings::{self as sys, rd_kafka_AclOperation_t as RawAclOperation};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as ErrorCode};

use super::handle::{Client, Handle, create_queue, to_timeout_millis};

/// An operation on a topic. The variants have the names that Kafka's ACLs use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AclOperation {
    Read,
    Write,
}

/// The broker's description of a topic.
#[derive(Debug, Default)]
pub struct TopicDescription {
    /// The id, which changes when the topic is deleted and recreated. Brokers before 2.8 do not report it.
    pub id: Option<String>,
    /// The operations that the client may not perform. Brokers before 2.3 do not report them.
    pub denied_operations: Vec<AclOperation>,
}

/// Sends one `DescribeTopics` request for `topic`, and blocks until the response or `timeout`.
pub fn describe_topic(client: &Client, topic: &str, timeout: Duration) -> KafkaResult<TopicDescription> {
    let name = CString::new(topic)?;
    let queue = create_queue(client)?;
    let timeout_millis = to_timeout_millis(timeout);
    // SAFETY: every object is newly created and owned by a handle, and the request copies its arguments. The request
    // always posts exactly one event to the queue, at the latest when it times out. That event owns the result, and
    // outlives all reads of it.
    unsafe {
        let names = sys::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        let names = Handle::new(client, names, sys::rd_kafka_TopicCollection_destroy)?;
        let operation = sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
        let options = sys::rd_kafka_AdminOptions_new(client.native_ptr(), operation);
        let options = Handle::new(client, options, sys::rd_kafka_AdminOptions_destroy)?;
        sys::rd_kafka_AdminOptions_set_request_timeout(options.as_ptr(), timeout_millis, ptr::null_mut(), 0);
        sys::rd_kafka_error_destroy(sys::rd_kafka_AdminOptions_set_include_authorized_operations(options.as_ptr(), 1));
        sys::rd_kafka_DescribeTopics(client.native_ptr(), names.as_ptr(), options.as_ptr(), queue.as_ptr());

        let event = Handle::new(client, sys::rd_kafka_queue_poll(queue.as_ptr(), -1), sys::rd_kafka_event_destroy)?;
        match sys::rd_kafka_event_error(event.as_ptr()).into() {
            ErrorCode::NoError => {}
            ErrorCode::UnsupportedFeature => return Ok(TopicDescription::default()),
            code => return Err(KafkaError::AdminOp(code)),
        }
        let result = sys::rd_kafka_event_DescribeTopics_result(event.as_ptr());
        let mut topic_count = 0;
        let topics = sys::rd_kafka_DescribeTopics_result_topics(result, &raw mut topic_count);
        if topic_count == 0 { Err(KafkaError::NoMessageReceived) } else { read_description(*topics) }
    }
}

/// # Safety
/// `topic` must point to a valid topic description.
unsafe fn read_description(topic: *const sys::rd_kafka_TopicDescription_t) -> KafkaResult<TopicDescription> {
    // SAFETY: `topic` owns everything that these functions return. An absent error or list of operations is null.
    unsafe {
        match sys::rd_kafka_error_code(sys::rd_kafka_TopicDescription_error(topic)).into() {
            ErrorCode::NoError => {}
            code => return Err(KafkaError::AdminOp(code)),
        }
        let uuid = sys::rd_kafka_TopicDescription_topic_id(topic);
        let is_nil =
            sys::rd_kafka_Uuid_most_significant_bits(uuid) == 0 && sys::rd_kafka_Uuid_least_significant_bits(uuid) == 0;
        let base64_id = if is_nil { ptr::null() } else { sys::rd_kafka_Uuid_base64str(uuid) };
        let id = (!base64_id.is_null()).then(|| CStr::from_ptr(base64_id).to_string_lossy().into_owned());

        let mut operation_count = 0;
        let authorized = sys::rd_kafka_TopicDescription_authorized_operations(topic, &raw mut operation_count);
        if authorized.is_null() || operation_count == 0 {
            return Ok(TopicDescription { id, denied_operations: Vec::new() });
        }
        // The values are read as integers, because a newer broker may return operations that the enum does not have.
        let authorized = slice::from_raw_parts(authorized.cast::<u32>(), operation_count);
        let operations = [
            (AclOperation::Read, RawAclOperation::RD_KAFKA_ACL_OPERATION_READ),
            (AclOperation::Write, RawAclOperation::RD_KAFKA_ACL_OPERATION_WRITE),
        ];
        let denied_operations = operations
            .into_iter()
            .filter(|(_, raw_operation)| !authorized.contains(&(*raw_operation as u32)))
            .map(|(operation, _)| operation)
            .collect();
        Ok(TopicDescription { id, denied_operations })
    }
}
