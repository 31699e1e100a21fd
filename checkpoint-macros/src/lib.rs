//! The macros of `stream-job`, which re-exports them.
//!
//! Each macro parses its input, validates it with `checkpoint-core`, and generates code. It collects errors instead of
//! returning at the first one, and always emits an expansion, so the compiler reports every error and no follow-on
//! errors.

mod arguments;
mod codegen;
mod config;
mod const_checks;
mod errors;
mod job;
mod literals;

use proc_macro::TokenStream;

/// Turns a function into a stream job, with checkpoints, restarts, profiles and a command line.
///
/// The function takes `&Job` and optionally a reference to a `JobConfig` type, and returns `()` or
/// `Result<(), impl Display>`. It becomes a `fn() -> ExitCode` of the same name.
///
/// | Argument | Meaning |
/// |---|---|
/// | `name = "orders"` | The job's name; required |
/// | `interval = "3s"`, `rocksdb(memory = "512mb")` | Any built-in setting or config field |
/// | `restart = fixed_delay(attempts = 3, delay = "60s")` | The restart strategy |
/// | `profiles = "job.toml"` | A file with one table for each profile |
/// | `profiles(local = "a.properties", prod = "b.properties")` | One file for each profile |
/// | `allocator = "system"` | On `fn main`, do not install mimalloc |
/// | `crate = "path"` | The path of the `stream_job` crate, if it is renamed or re-exported |
///
/// ```
/// # use stream_job::prelude::*;
/// #[stream_job(name = "ticker", interval = "3s", restart = fixed_delay(attempts = 5, delay = "30s"))]
/// fn ticker(job: &Job) -> Result<(), stream_job::settings::BadValue> {
///     job.source("lines", &"ticks.txt".parse()?, Lines).sink("copy", &Output::Stdout, Lines);
///     Ok(())
/// }
/// ```
#[proc_macro_attribute]
pub fn stream_job(arguments: TokenStream, item: TokenStream) -> TokenStream {
    job::expand_attribute(arguments.into(), item.into()).into()
}

/// Turns each field of a struct into a setting. The field's doc comment becomes its `--help` text.
///
/// | In `#[config(..)]` | Applies to | Meaning |
/// |---|---|---|
/// | `default = "5s"` | a field | The default value |
/// | `default` | a field | Use the type's `Default` implementation as the default value |
/// | `key = "kafka.topic"` | a field | The setting's name, instead of the field's name |
/// | `range = 1..=100`, `range = "1s".."1h"` | a field | The allowed numbers, durations or sizes |
/// | `check = function` | both | A `fn(&T) -> Result<(), impl Display>` that validates the value |
/// | `crate = "path"` | the struct | The path of the `stream_job` or `checkpoint_core` crate |
///
/// ```
/// # use std::time::Duration;
/// # use stream_job::prelude::*;
/// #[derive(JobConfig)]
/// struct Config {
///     /// The orders to read.
///     input: Input,
///     #[config(default = "1min", range = "1s"..="1h")]
///     window: Duration,
///     api_key: Option<Secret>,
/// }
/// ```
#[proc_macro_derive(JobConfig, attributes(config))]
pub fn job_config(item: TokenStream) -> TokenStream {
    config::expand_derive(item.into()).into()
}
