//! `JOB` without a command runs the job.

use checkpoint_core::BadValue;
use clap::Arg;

use super::flags::define_switch;
use crate::cli::invocation::{Invocation, to_usage_error};
use crate::runtime::{self, RunOptions};
use crate::{Result, status};

/// Defines the flags that apply only to running the job.
pub(in crate::cli) fn define_flags() -> [Arg; 3] {
    [
        define_switch("fresh", "Start without state; allowed only under the profile local"),
        define_switch("follow", "Keep reading file inputs as they grow"),
        define_switch("keep-windows-open", "Leave windows open at the end of a finite input"),
    ]
}

pub(in crate::cli) fn execute_command(invocation: &Invocation<'_>) -> Result<()> {
    let loaded = invocation.load_program_for_run()?;
    let options = RunOptions {
        fresh: invocation.has_flag("fresh"),
        follow: invocation.has_flag("follow"),
        keep_windows_open: invocation.has_flag("keep-windows-open"),
    };
    let profile = &loaded.settings.profile;
    if options.fresh && profile != "local" {
        let error = BadValue::new(format_args!("`--fresh` is for the profile `local`, not `{profile}`"))
            .help("in a deployment file it would discard the state at every restart; run the `reset` command once");
        return Err(to_usage_error(error));
    }
    let command_line = build_job_command_line(&invocation.setting_flags, profile);
    runtime::run_job(&loaded.plan()?, options, |context| status::start_server(context, command_line))
}

/// Returns the executable's path, followed by the flags with which another command resolves the same settings.
fn build_job_command_line(setting_flags: &[(String, String)], profile: &str) -> Vec<String> {
    let executable = std::env::args_os().next().map_or("JOB".to_owned(), |path| path.to_string_lossy().into_owned());
    let mut arguments = vec![executable];
    for (name, value) in setting_flags {
        if value.starts_with('-') {
            arguments.push(format!("--{name}={value}"));
        } else {
            arguments.extend([format!("--{name}"), value.clone()]);
        }
    }
    if !setting_flags.iter().any(|(name, _)| name == "profile") {
        arguments.extend(["--profile", profile].map(str::to_owned));
    }
    arguments
}
