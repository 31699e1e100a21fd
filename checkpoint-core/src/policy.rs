//! The checkpoint and state backend settings of a job.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::value::{BadValue, StorageLocation, scalar};

/// The settings that control how checkpoints are taken and where they are stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckpointPolicy {
    /// The state backend.
    pub backend: Backend,
    /// The time between the starts of two checkpoints.
    pub interval: Duration,
    /// The parent of every job's checkpoint directory. It does not include the job id.
    pub path: StorageLocation,
    /// Whether sinks wait for a checkpoint before they publish output.
    pub mode: CheckpointingMode,
    /// The time after which an incomplete checkpoint counts as failed.
    pub timeout: Duration,
    /// The number of consecutive checkpoint failures that do not fail the job.
    pub tolerable_failures: u32,
    /// The maximum number of checkpoints in progress at the same time; at least 1.
    pub max_concurrent: usize,
    /// The minimum time between the end of one checkpoint and the start of the next.
    pub min_pause: Duration,
    /// The number of completed checkpoints to retain; at least 1. The setting is `keep`.
    pub retained_count: usize,
    /// How long to retain the last checkpoint before a new build, `reset` or `restore`. The setting is
    /// `keep_before_change`.
    pub retention_before_change: Duration,
    /// Whether a checkpoint uploads only the state that changed since the previous one.
    pub incremental: bool,
    /// The options of the `rocksdb` backend.
    pub rocksdb: RocksDbOptions,
}

/// The options of the `rocksdb` backend.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RocksDbOptions {
    /// One of Flink's predefined option sets.
    pub preset: RocksDbPreset,
    /// The memory budget of the process for state caches, and for writing and compacting SST files.
    pub memory_bytes: u64,
    /// The maximum size of each of RocksDB's info log files.
    pub log_size_bytes: u64,
    /// The number of info log files to retain.
    pub log_count: usize,
    /// The parent of the job's working directory, on both backends. `None` selects the system's temporary directory.
    pub directory: Option<PathBuf>,
}

impl Default for RocksDbOptions {
    fn default() -> Self {
        Self {
            preset: RocksDbPreset::SpinningDiskOptimizedHighMem,
            memory_bytes: 1 << 30,
            log_size_bytes: 64 << 20,
            log_count: 3,
            directory: None,
        }
    }
}

/// Declares an enum with `FromStr` and `Display`. `FromStr` also accepts the aliases that follow a variant's name.
macro_rules! string_enum {
    (
        $(#[$enum_attribute:meta])*
        $enum_name:ident, $description:literal {
            $($(#[$variant_attribute:meta])* $variant:ident = $name:literal $(| $alias:literal)*,)*
        }
    ) => {
        $(#[$enum_attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum $enum_name {
            $($(#[$variant_attribute])* $variant,)*
        }

        impl FromStr for $enum_name {
            type Err = BadValue;

            fn from_str(input: &str) -> Result<Self, BadValue> {
                scalar::parse_choice($description, input, &[$((Self::$variant, &[$name $(, $alias)*])),*])
            }
        }

        impl Display for $enum_name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }
    };
}

string_enum! {
    /// The state backend, which holds keyed state while the job runs.
    Backend, "backend" {
        /// Holds state in memory, like Flink's `HashMapStateBackend`.
        Fs = "fs" | "filesystem" | "hashmap",
        /// Holds state in RocksDB, on the local disk.
        RocksDb = "rocksdb",
    }
}

string_enum! {
    /// The delivery guarantee of a job's output.
    CheckpointingMode, "mode" {
        /// Sinks publish output after its checkpoint is committed, so a restart causes no duplicates.
        ExactlyOnce = "exactly-once",
        /// Sinks publish output immediately, so a restart may cause duplicates.
        AtLeastOnce = "at-least-once",
    }
}

string_enum! {
    /// Flink's predefined RocksDB option sets.
    RocksDbPreset, "preset" {
        /// RocksDB's default options.
        Default = "default",
        /// Options for hard disks.
        SpinningDiskOptimized = "spinning-disk-optimized",
        /// Options for hard disks, with larger levels and files, and with Bloom filters.
        SpinningDiskOptimizedHighMem = "spinning-disk-optimized-high-mem",
        /// Options for solid-state disks.
        FlashSsdOptimized = "flash-ssd-optimized",
    }
}
