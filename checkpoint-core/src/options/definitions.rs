//! The definitions of the built-in settings.

use std::time::Duration;

use super::setting::DefaultValue::{Computed, Constant, EnvironmentVariables, NoDefault};
use super::setting::{DefaultValue, FlinkVersion, Setting};
use super::value_type::ValueType;
use crate::policy::Backend;
use crate::value::Size;

/// The names of the command line's own flags, which a config field cannot use.
pub const RESERVED_FLAG_NAMES: [&str; 8] =
    ["profile", "config", "flink_conf", "help", "version", "fresh", "follow", "keep_windows_open"];

/// The keys that set `path` in the `.properties` files of Java jobs, each with the backend that it applies to.
pub(crate) const JAVA_PATH_KEYS: [(&str, Backend); 2] =
    [("fs.checkpoint.path", Backend::Fs), ("rocksdb.checkpoint.path", Backend::RocksDb)];

/// The maximum number of workers in one process.
pub(crate) const MAX_WORKER_COUNT: usize = 1024;

const NON_NEGATIVE_INTEGER: ValueType = ValueType::Integer { min: 0, max: i32::MAX };
const POSITIVE_INTEGER: ValueType = ValueType::Integer { min: 1, max: i32::MAX };
const ANY_DURATION: ValueType = ValueType::Duration { min: Duration::ZERO };
const CHECKPOINT_DURATION: ValueType = ValueType::Duration { min: Duration::from_millis(10) };

/// The oldest supported version of Flink.
const ALL_VERSIONS: FlinkVersion = (1, 10);
/// Marks a key that Flink accepts but no supported version prefers. It must follow a key with `ALL_VERSIONS`.
const ALIAS: FlinkVersion = (1, 0);

impl Setting {
    const fn new(name: &'static str, value_type: ValueType, default: DefaultValue, help: &'static str) -> Self {
        Self { name, value_type, default, help, flink_keys: &[] }
    }

    const fn with_flink_keys(self, flink_keys: &'static [(&'static str, FlinkVersion)]) -> Self {
        Self { flink_keys, ..self }
    }
}

/// All built-in settings, in display order.
pub const SETTINGS: &[Setting] = &[
    Setting::new(
        "name",
        ValueType::JobName,
        Computed("required"),
        "The name of the job, which may use any script. The job id is this name under the profile `prod`, and \
         `<name>-<profile>` under any other profile.",
    ),
    Setting::new(
        "backend",
        ValueType::Backend,
        Constant("fs"),
        "The state backend. `fs` holds state in memory, like Flink's `HashMapStateBackend`, and may also be written \
         `hashmap` or `filesystem`. `rocksdb` holds state on the local disk, so it can be larger than memory.",
    )
    .with_flink_keys(&[("state.backend.type", (1, 17)), ("state.backend", ALL_VERSIONS)]),
    Setting::new(
        "interval",
        CHECKPOINT_DURATION,
        Constant("10s"),
        "The checkpoint interval, which is the time between the starts of two checkpoints. The minimum is 10 ms.",
    )
    .with_flink_keys(&[("execution.checkpointing.interval", ALL_VERSIONS)]),
    Setting::new(
        "path",
        ValueType::CheckpointPath,
        Computed("`.checkpoints` under the profile `local`, otherwise required"),
        "The checkpoint directory, as a local path or a `file:`, `s3:`, `obs:` or `hdfs:` URL. The job stores its \
         checkpoints in `<path>/<job id>/`.",
    )
    .with_flink_keys(&[
        ("execution.checkpointing.dir", (1, 20)),
        ("state.checkpoints.dir", ALL_VERSIONS),
        ("state.backend.fs.checkpointdir", ALIAS),
    ]),
    Setting::new(
        "mode",
        ValueType::CheckpointingMode,
        Constant("exactly-once"),
        "The checkpointing mode, which sets the delivery guarantee of the output. With `exactly-once`, sinks publish \
         output after its checkpoint completes. With `at-least-once`, they do not wait, so a restart may cause \
         duplicates.",
    )
    .with_flink_keys(&[("execution.checkpointing.mode", ALL_VERSIONS)]),
    Setting::new(
        "timeout",
        CHECKPOINT_DURATION,
        Computed("10 × `interval`, at least 30 s"),
        "The checkpoint timeout. A checkpoint that takes longer counts as failed. The timeout cannot be shorter than \
         `interval`.",
    )
    .with_flink_keys(&[("execution.checkpointing.timeout", ALL_VERSIONS)]),
    Setting::new(
        "tolerable_failures",
        NON_NEGATIVE_INTEGER,
        Constant("100"),
        "The number of consecutive failed checkpoints that the job tolerates. One more makes the job fail.",
    )
    .with_flink_keys(&[("execution.checkpointing.tolerable-failed-checkpoints", ALL_VERSIONS)]),
    Setting::new(
        "max_concurrent",
        POSITIVE_INTEGER,
        Constant("10"),
        "The maximum number of concurrent checkpoints, which are those still being uploaded. Only one runs at a time \
         if `min_pause` is above zero or `incremental` is `false`.",
    )
    .with_flink_keys(&[("execution.checkpointing.max-concurrent-checkpoints", ALL_VERSIONS)]),
    Setting::new(
        "min_pause",
        ANY_DURATION,
        Constant("0s"),
        "The minimum pause between the end of one checkpoint and the start of the next. The pause cannot be longer \
         than `interval`.",
    )
    .with_flink_keys(&[("execution.checkpointing.min-pause", ALL_VERSIONS)]),
    Setting::new(
        "keep",
        POSITIVE_INTEGER,
        Constant("3"),
        "The number of completed checkpoints to retain. Like Flink's externalized checkpoints, they are not deleted \
         when the job stops.",
    )
    .with_flink_keys(&[
        ("execution.checkpointing.num-retained", (1, 20)),
        ("state.checkpoints.num-retained", ALL_VERSIONS),
    ]),
    Setting::new(
        "keep_before_change",
        ANY_DURATION,
        Constant("7d"),
        "How long to retain the last checkpoint before an upgrade to a new build, a `reset` or a `restore`, so that \
         you can roll back. The latest five such checkpoints are retained in addition to `keep`.",
    ),
    Setting::new(
        "incremental",
        ValueType::Bool,
        Constant("true"),
        "Enables incremental checkpoints, which upload only the state that changed. Unlike in Flink, this works on \
         both state backends.",
    )
    .with_flink_keys(&[("execution.checkpointing.incremental", (1, 20)), ("state.backend.incremental", ALL_VERSIONS)]),
    Setting::new(
        "restart",
        ValueType::RestartStrategy,
        Computed("`none` under the profile `local`, otherwise `fixed_delay(attempts = 3, delay = \"60s\")`"),
        "The restart strategy, which decides whether and when the job restarts from its latest checkpoint after a \
         failure. It is `none`, `fixed_delay(..)`, `failure_rate(..)` or `exponential_delay(..)`.",
    )
    .with_flink_keys(&[("restart-strategy.type", (1, 17)), ("restart-strategy", ALL_VERSIONS)]),
    Setting::new(
        "workers",
        ValueType::Integer { min: 1, max: MAX_WORKER_COUNT as i32 },
        Computed("the number of available cores"),
        "The number of worker threads in each process, up to 1024. The job's parallelism is this number times the \
         number of processes.",
    ),
    Setting::new(
        "rocksdb.preset",
        ValueType::RocksDbPreset,
        Constant("spinning-disk-optimized-high-mem"),
        "One of Flink's predefined RocksDB option sets: `default`, `spinning-disk-optimized`, \
         `spinning-disk-optimized-high-mem` or `flash-ssd-optimized`. It selects the compaction options, SST file \
         sizes and Bloom filters, within `rocksdb.memory`. The block size is always 4 KiB, because keys are hashed.",
    )
    .with_flink_keys(&[("state.backend.rocksdb.predefined-options", ALL_VERSIONS)]),
    Setting::new(
        "rocksdb.memory",
        ValueType::Size { min: Size(1 << 20) },
        Constant("1gb"),
        "The memory budget of the `rocksdb` backend for all workers of a process, like Flink's managed memory. It \
         covers the state caches, RocksDB's block cache, and writing and compacting SST files. There are no write \
         buffers (memtables) to tune, because changes reach RocksDB as complete SST files.",
    ),
    Setting::new(
        "rocksdb.log_size",
        ValueType::Size { min: Size(0) },
        Constant("64mb"),
        "The maximum size of each of RocksDB's info log files.",
    )
    .with_flink_keys(&[("state.backend.rocksdb.log.max-file-size", (1, 15))]),
    Setting::new(
        "rocksdb.log_count",
        POSITIVE_INTEGER,
        Constant("3"),
        "The number of RocksDB's info log files to retain.",
    )
    .with_flink_keys(&[("state.backend.rocksdb.log.file-num", (1, 15))]),
    Setting::new(
        "rocksdb.dir",
        ValueType::LocalDirectory,
        Computed("the system's temporary directory"),
        "The local directory for working files, which include the RocksDB databases and output that awaits a \
         checkpoint. Recovery never needs these files. Both backends use the directory, but the setting is rejected \
         if every profile uses `fs`; set `TMPDIR` in that case.",
    )
    .with_flink_keys(&[("state.backend.rocksdb.localdir", ALL_VERSIONS)]),
    Setting::new(
        "obs.endpoint",
        ValueType::Endpoint,
        EnvironmentVariables(&["OBS_ENDPOINT"]),
        "The endpoint of Huawei's Object Storage Service (OBS), such as `obs.cn-north-4.myhuaweicloud.com`.",
    )
    .with_flink_keys(&[("fs.obs.endpoint", ALL_VERSIONS)]),
    Setting::new(
        "obs.ak",
        ValueType::Secret,
        EnvironmentVariables(&["OBS_ACCESS_KEY_ID"]),
        "The access key id (AK) of the OBS credentials.",
    )
    .with_flink_keys(&[("fs.obs.access.key", ALL_VERSIONS)]),
    Setting::new(
        "obs.sk",
        ValueType::Secret,
        EnvironmentVariables(&["OBS_SECRET_ACCESS_KEY"]),
        "The secret access key (SK) of the OBS credentials.",
    )
    .with_flink_keys(&[("fs.obs.secret.key", ALL_VERSIONS)]),
    Setting::new(
        "obs.token",
        ValueType::Secret,
        EnvironmentVariables(&["OBS_SECURITY_TOKEN"]),
        "The security token, which is needed only with temporary OBS credentials.",
    )
    .with_flink_keys(&[("fs.obs.session.token", ALL_VERSIONS)]),
    Setting::new(
        "s3.endpoint",
        ValueType::Endpoint,
        EnvironmentVariables(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]),
        "The endpoint of an S3-compatible object store, such as MinIO. Leave it unset for Amazon S3.",
    )
    .with_flink_keys(&[("s3.endpoint", ALL_VERSIONS), ("fs.s3a.endpoint", ALIAS)]),
    Setting::new(
        "s3.region",
        ValueType::NonEmptyString,
        EnvironmentVariables(&["AWS_REGION", "AWS_DEFAULT_REGION"]),
        "The region of the S3 bucket. If it is not set, the job uses `us-east-1`.",
    ),
    Setting::new(
        "s3.access_key",
        ValueType::Secret,
        EnvironmentVariables(&["AWS_ACCESS_KEY_ID"]),
        "The access key id of the S3 credentials.",
    )
    .with_flink_keys(&[("s3.access-key", ALL_VERSIONS), ("s3.access.key", ALIAS), ("fs.s3a.access.key", ALIAS)]),
    Setting::new(
        "s3.secret_key",
        ValueType::Secret,
        EnvironmentVariables(&["AWS_SECRET_ACCESS_KEY"]),
        "The secret access key of the S3 credentials.",
    )
    .with_flink_keys(&[("s3.secret-key", ALL_VERSIONS), ("s3.secret.key", ALIAS), ("fs.s3a.secret.key", ALIAS)]),
    Setting::new(
        "s3.token",
        ValueType::Secret,
        EnvironmentVariables(&["AWS_SESSION_TOKEN"]),
        "The session token, which is needed only with temporary S3 credentials.",
    ),
    Setting::new(
        "s3.instance_role",
        ValueType::Bool,
        Constant("false"),
        "Uses the IAM role of the EC2 instance, ECS task or EKS pod if no S3 access key is set. The job contacts a \
         metadata service only if this is `true`.",
    ),
    Setting::new(
        "hdfs.user",
        ValueType::NonEmptyString,
        EnvironmentVariables(&["HADOOP_USER_NAME"]),
        "The user name with which the job accesses HDFS.",
    ),
    Setting::new(
        "kafka.client.*",
        ValueType::String,
        Computed("`group.id` is the job id"),
        "Sets a Kafka consumer or producer property for every Kafka source and sink. The property names are \
         librdkafka's, as in `kafka.client.security.protocol`.",
    ),
    Setting::new(
        "kafka.for.<name>.*",
        ValueType::String,
        NoDefault,
        "Sets a Kafka consumer or producer property for the source or sink called `<name>`, and overrides \
         `kafka.client.*`.",
    ),
    Setting::new(
        "status.listen",
        ValueType::ListenAddress,
        Constant("auto"),
        "The `host:port` of the HTTP server for the status page (the web UI), Prometheus metrics and health probes. \
         `auto` selects `127.0.0.1:8081`, or a free port if that one is in use. `off` disables the server.",
    ),
    Setting::new(
        "status.public",
        ValueType::Bool,
        Constant("false"),
        "Serves the complete status page to other machines. If this is `false`, they can read only the health probes, \
         the metrics, the job overview and the checkpoint configuration.",
    ),
    Setting::new(
        "cluster.hosts",
        ValueType::ClusterHosts,
        Computed("a single process"),
        "The `host:port` addresses of all processes of a distributed job, up to 256. Every process must have the same \
         list in the same order.",
    ),
    Setting::new(
        "cluster.index",
        NON_NEGATIVE_INTEGER,
        Computed("required with `cluster.hosts`"),
        "The index of this process in `cluster.hosts`, starting at 0. Process 0 is the leader, which coordinates \
         checkpoints and restarts like Flink's JobManager.",
    ),
    Setting::new(
        "cluster.secret",
        ValueType::ClusterSecret,
        Computed("required with several hosts"),
        "The shared secret with which the processes authenticate each other. It must have at least 16 characters.",
    ),
    Setting::new(
        "cluster.timeout",
        ValueType::Duration { min: Duration::from_millis(500) },
        Constant("10s"),
        "The heartbeat timeout. A process that sends nothing for this long counts as failed, and the restart strategy \
         applies. The minimum is 500 ms.",
    ),
];
