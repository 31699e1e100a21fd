//! Runs the entry script of the Kubernetes manifest with a real job.

use std::process::Command;

use crate::support::monitored_job::{self, MonitoredJob};
use crate::support::{JobProcess, Sandbox, get_environment};

/// Runs the script of the manifest's container, with `sandbox` as the volume of the pod.
fn start_container(sandbox: &Sandbox) -> JobProcess {
    let manifest = include_str!("../../deploy/kubernetes.yaml");
    let script = manifest.split_once("- |\n").unwrap().1.split_once("- job\n").unwrap().0;
    let script = script.replace("/run/job/", "./").replace("job \"$@\"", "\"$@\"");
    let job_command = monitored_job::build_command(sandbox, &[]);
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, "job"]).arg(job_command.get_program()).args(job_command.get_args());
    shell.current_dir(sandbox.path("")).env_clear().envs(get_environment(&job_command));
    JobProcess::spawn(shell)
}

#[test]
fn pod_stops_gracefully_and_does_not_restart_after_fencing() {
    let sandbox = Sandbox::new();
    let mut first_run = MonitoredJob::from_process(start_container(&sandbox));
    first_run.wait_for_checkpoints(1);
    first_run.process.terminate().assert_exit(0, &["stopped after"]);

    let mut second_run = MonitoredJob::from_process(start_container(&sandbox));
    second_run.wait_for_checkpoints(1);
    let mut newer_run = MonitoredJob::start(&sandbox, &[]);
    second_run.process.wait().assert_exit(3, &[]);
    start_container(&sandbox).wait().assert_exit(3, &["delete this pod"]);
    newer_run.wait_for_checkpoints(1);
}
