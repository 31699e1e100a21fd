//! A child process with captured output.

use std::ffi::OsStr;
use std::fs;
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

use super::wait::wait_until;

/// A running child process. Dropping it kills the process, and prints its log if the test is failing.
pub struct JobProcess {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// The exit code and the output of a process that has exited.
#[derive(Debug)]
pub struct ProcessOutput {
    /// `None` if a signal terminated the process.
    pub exit_code: Option<i32>,
    pub stdout: String,
    /// The content of standard error.
    pub log: String,
}

/// Returns the environment variables that are set on `command`, so that a wrapper process can pass them on.
pub fn get_environment(command: &Command) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    command.get_envs().filter_map(|(name, value)| Some((name, value?)))
}

fn read_lossy(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

impl JobProcess {
    pub fn spawn(mut command: Command) -> Self {
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Reads what the process has written to standard error so far.
    pub fn read_log(&self) -> String {
        read_lossy(&self.stderr)
    }

    /// Reads what the process has written to standard output so far.
    pub fn read_stdout(&self) -> String {
        read_lossy(&self.stdout)
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Polls until `condition` returns true. Panics with the log if the process exits first.
    #[track_caller]
    pub fn wait_until(&mut self, description: &str, mut condition: impl FnMut(&Self) -> bool) {
        wait_until(description, || {
            // The exit is checked first, so that `condition` sees all output of a process that has exited.
            let has_exited = self.has_exited();
            let is_satisfied = condition(self);
            assert!(is_satisfied || !has_exited, "the process exited before {description}:\n{}", self.read_log());
            is_satisfied
        });
    }

    #[track_caller]
    pub fn wait_for_log(&mut self, fragment: &str) {
        self.wait_until(&format!("the log contains {fragment:?}"), |process| process.read_log().contains(fragment));
    }

    /// Sends the signal `signal_name`, such as `TERM`, `STOP` or `CONT`.
    pub fn send_signal(&self, signal_name: &str) {
        let script = format!("kill -{signal_name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// Waits until the process exits.
    #[track_caller]
    pub fn wait(mut self) -> ProcessOutput {
        wait_until("the process exits", || self.has_exited());
        ProcessOutput { exit_code: self.child.wait().unwrap().code(), stdout: self.read_stdout(), log: self.read_log() }
    }

    /// Sends SIGKILL and waits until the process exits.
    pub fn kill(mut self) -> ProcessOutput {
        self.child.kill().unwrap();
        self.wait()
    }

    /// Sends SIGTERM and waits until the process exits.
    #[track_caller]
    pub fn terminate(self) -> ProcessOutput {
        self.send_signal("TERM");
        self.wait()
    }
}

impl Drop for JobProcess {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("log of process {}:\n{}", self.id(), self.read_log());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl ProcessOutput {
    /// Asserts that the process exited with `expected_code` and that its log contains each of `log_fragments`.
    #[track_caller]
    pub fn assert_exit(self, expected_code: i32, log_fragments: &[&str]) -> Self {
        assert_eq!(self.exit_code, Some(expected_code), "{}", self.log);
        for fragment in log_fragments {
            assert!(self.log.contains(fragment), "the log does not contain {fragment:?}:\n{}", self.log);
        }
        self
    }
}
