//! Crash-proof stream jobs in one Rust binary, for people who know Flink and Kafka.
//!
//! One attribute gives a job its checkpoints, state backend, restarts, profiles and command line. After any crash the
//! job resumes from its latest checkpoint, with exactly-once state and output.
//!
//! ```no_run,standalone_crate
//! use stream_job::prelude::*;
//!
//! #[derive(JobConfig)]
//! struct Config {
//!     /// A file, a directory, or kafka://brokers/topic.
//!     input: Input,
//!     #[config(default = "stdout")]
//!     output: Output,
//! }
//!
//! #[stream_job(name = "word-count", interval = "3s")]
//! fn main(job: &Job, config: &Config) {
//!     job.source("lines", &config.input, Lines)
//!         .flat_map(|line, out| out.extend(line.split_whitespace().map(Text::from)))
//!         .key_by(|word| word.clone())
//!         .fold("counts", |count: &mut u64, _word| *count += 1)
//!         .sink("totals", &config.output, Csv);
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Declare a job and its settings | [`#[stream_job]`](macro@stream_job), [`#[derive(JobConfig)]`](macro@JobConfig) |
//! | Read and write files and Kafka | [`Job::source`], [`Stream::sink`], and the formats in [`connectors`] |
//! | Transform records | [`Stream`] |
//! | Keep state for each key | [`KeyedStream`], and [`process`] for timers and side outputs |
//! | Use event time | [`WatermarkStrategy`], [`window`], [`IntervalJoin`] |
//! | Change a job that has state | [`Job::migrate_state`], [`Job::rename`], [`Job::drop_state`] |
//! | Test a job | [`testing`] |
//! | Write a source, sink or format | [`io`] |
//! | Define a job without the macro | [`cli::Program`], [`settings`] |
//! | Distinguish kinds of errors | [`Error::kind`], [`ErrorKind`] |
//!
//! The default features keep state in memory and use local files. The features `rocksdb`, `kafka`, `s3` and `hdfs` add
//! the other backend, connector and stores, and `full` enables all four. The manual is in the repository's `docs/`
//! directory: start with `tutorial.md`, and see `concepts.md` for the terms.
//!
//! # Process-wide effects
//!
//! This crate changes two things for the whole process, including any other library that is linked into it.
//!
//! - **The allocator.** `#[stream_job]` on `fn main` installs mimalloc as Rust's global allocator. With the `kafka`
//!   feature, on Linux with glibc, it also **replaces C's `malloc`**, `free` and the related functions, because
//!   librdkafka allocates for every message. `#[stream_job(allocator = "system")]` turns both off.
//! - **Transparent huge pages**, on Linux. mimalloc disables them with `prctl(PR_SET_THP_DISABLE)` to keep a small
//!   job's memory low. When a state table first allocates 4 MiB or more, this crate calls
//!   **`prctl(PR_SET_THP_DISABLE)`** again, whichever allocator is in use. From Linux 6.18, that call allows huge pages
//!   only for memory that requests them with `madvise`. On older kernels, it clears the flag, so that the system's
//!   policy applies to the whole process. Child processes inherit the setting.

mod admin;
mod backoff;
mod checkpoint;
pub mod cli;
pub mod connectors;
mod dataflow;
mod error;
mod formats;
#[cfg(test)]
mod fuzz;
pub mod io;
mod runtime;
mod serialization;
#[cfg(test)]
mod simulation;
mod state;
mod status;
mod store;
mod stream;
pub mod testing;
mod text;
mod time;

pub use checkpoint_macros::{JobConfig, stream_job};
pub use error::{Error, ErrorKind, Result};
pub use state::{Data, Key};
pub use stream::{
    BroadcastStream, BroadcastTable, ConnectedKeyedStreams, ConnectedStreams, Counter, Emitter, Failed, IntervalJoin,
    IntervalJoined, Job, KeyedStream, Stream, WatermarkStrategy,
};
pub use stream::{process, window};
pub use text::Text;

/// The items that most jobs need: `use stream_job::prelude::*;`
pub mod prelude {
    pub use checkpoint_core::{Input, Output, Secret, Size};
    pub use checkpoint_macros::{JobConfig, stream_job};

    pub use crate::connectors::{Arrange, Csv, Envelope, Json, Lines, WithMetadata};
    pub use crate::process::{ProcessContext, StateTtl, TimeDomain};
    pub use crate::window::{
        AggregateFunction, Count, EventTimeSessionWindows, ProcessingTimeSessionWindows, SlidingEventTimeWindows,
        SlidingProcessingTimeWindows, TimeWindow, TumblingEventTimeWindows, TumblingProcessingTimeWindows,
    };
    pub use crate::{Emitter, Job, KeyedStream, Stream, Text, WatermarkStrategy};
}

/// Settings, profiles and restart strategies, from the crate `checkpoint-core`.
///
/// A [`ProfileResolver`](settings::ProfileResolver) turns a [`Launch`](settings::Launch) into
/// [`JobSettings`](settings::JobSettings), or into [`ConfigErrors`](settings::ConfigErrors).
pub mod settings {
    pub use checkpoint_core::{
        Backend, BadValue, CheckpointConfigurator, CheckpointPolicy, CheckpointingMode, ClusterConfig, ConfigError,
        ConfigErrors, Input, JobConfig, JobSettings, KafkaInput, KafkaOutput, KafkaSettings, KafkaStart, Launch, Layer,
        ObsConfig, Origin, Output, ProfileResolver, Redactor, ResolvedSetting, RestartStrategy, Restarts,
        RocksDbOptions, RocksDbPreset, S3Config, Secret, SettingValue, Size, StatusListen, StorageLocation,
        StoreConfig, export,
    };
}

/// Items for the code that the macros generate and for this project's tests. They are not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use ::mimalloc::{MiMalloc, sys as mimalloc};
    pub use checkpoint_core::__private::*;

    pub use crate::cli::{FEATURES, IsJob};
    #[cfg(feature = "kafka")]
    pub use crate::connectors::kafka::{KafkaPosition, KafkaReader, KafkaSink, KafkaSource};
    pub use crate::connectors::output::OutputSink;
    pub use crate::store::{Store, open};
}

/// Runs the manual's Rust code blocks as doctests. `tests/jobs/manual/` fails if a page with such blocks is not listed.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/configuration.md")]
    mod configuration {}
    #[doc = include_str!("../docs/files.md")]
    mod files {}
    #[doc = include_str!("../docs/flink.md")]
    mod flink {}
    #[doc = include_str!("../docs/formats.md")]
    mod formats {}
    #[doc = include_str!("../docs/kafka.md")]
    mod kafka {}
    #[doc = include_str!("../docs/monitoring.md")]
    mod monitoring {}
    #[doc = include_str!("../docs/operators.md")]
    mod operators {}
    #[doc = include_str!("../docs/state.md")]
    mod state {}
    #[doc = include_str!("../docs/testing.md")]
    mod testing {}
    #[doc = include_str!("../docs/time.md")]
    mod time {}
    #[doc = include_str!("../docs/upgrades.md")]
    mod upgrades {}
    #[doc = include_str!("../docs/windows.md")]
    mod windows {}
}
