//! Runs a job in several processes.
//!
//! Process 0 is the leader: it alone holds the epoch, commits checkpoints and publishes output. The other processes are
//! followers: they run workers and upload those workers' files. Each attempt opens new connections between all
//! processes, and a failure in any process ends the attempt in all of them.

mod encrypted_stream;
mod endpoint;
mod follower;
mod handshake;
mod leader;
mod log_throttle;
mod metrics_reporter;
mod peer_connection;
mod registration;
#[cfg(test)]
mod tests;

pub use endpoint::ClusterEndpoint;
pub use follower::ClusterFollower;
pub use leader::ClusterLeader;
pub use log_throttle::LogThrottle;
pub use metrics_reporter::MetricsReporter;
pub use peer_connection::{DataSender, PeerConnection, PeerConnections};
pub use registration::{check_shared_storage, wait_for_start};
