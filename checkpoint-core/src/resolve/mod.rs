//! Resolves a job's settings from its declarations and from the environment and flags that it was started with.
//!
//! `startup` is the entry point at run time, and `verify` is the entry point at compile time.

mod build_settings;
mod config_file;
mod configurator;
mod cross_checks;
mod defaults;
mod java_path;
mod layers;
mod local_profile;
mod profile_tables;
mod resolver;
mod setting_value;
mod startup;
mod verify;

pub use configurator::CheckpointConfigurator;
pub use resolver::ProfileResolver;
pub use setting_value::SettingValue;
