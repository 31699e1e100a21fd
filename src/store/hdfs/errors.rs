//! Classifies the errors of the HDFS client, and adds remedies to their messages.

use hdfs_native::HdfsError;

use crate::store::remote::RequestError;

/// The exceptions with which a name node asks the client to retry later.
const TRANSIENT_EXCEPTIONS: [&str; 4] =
    ["StandbyException", "SafeModeException", "RetriableException", "NotReplicatedYetException"];

/// Converts an `error` of a request to `server`.
pub(super) fn classify_error(server: &str, error: HdfsError) -> RequestError {
    let classified = match &error {
        HdfsError::FileNotFound(_) => RequestError::NotFound,
        HdfsError::PermissionDenied(message) if message.contains("is not a directory") => RequestError::NotFound,
        HdfsError::PermissionDenied(message) => RequestError::rejected(format!(
            "no permission: {}; check `hdfs.user` and the directory's permissions",
            strip_stack_trace(message)
        )),
        HdfsError::IOError(error) => {
            RequestError::transient(format!("{server} or a data node is unreachable: {error}"))
        }
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            let exception = class.rsplit('.').next().unwrap_or_default();
            let message = format!("{server} returned {exception}: {}", strip_stack_trace(message));
            match exception {
                _ if TRANSIENT_EXCEPTIONS.contains(&exception) => RequestError::transient(message),
                "AccessControlException" | "AuthorizationException" => {
                    RequestError::rejected(format!("no permission: {message}"))
                }
                _ => RequestError::permanent(message),
            }
        }
        HdfsError::SASLError(_) | HdfsError::GSSAPIError(..) | HdfsError::NoSASLMechanism => RequestError::rejected(
            format!("cannot authenticate to {server}: {error}; check HADOOP_CONF_DIR and `klist`"),
        ),
        HdfsError::DataTransferError(_)
        | HdfsError::ChecksumError
        | HdfsError::BlocksNotFound(_)
        | HdfsError::LookupError(_) => RequestError::transient(format!("{server}: {error}")),
        _ => RequestError::permanent(strip_stack_trace(&error.to_string())),
    };
    classified.with_source(error)
}

/// Returns the first line of `message`. The other lines are a Java stack trace.
fn strip_stack_trace(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}
