//! A temporary directory in which a test runs jobs.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::examples::get_example_path;
use super::process::{JobProcess, ProcessOutput};

/// The current directory of the jobs that a test starts. Their working files go to its subdirectory `tmp/`.
pub struct Sandbox {
    directory: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("tmp")).unwrap();
        Self { directory }
    }

    pub fn path(&self, relative_path: &str) -> PathBuf {
        self.directory.path().join(relative_path)
    }

    /// Appends `content` to a file, and creates the file and its parent directories if they are missing.
    pub fn append_file(&self, relative_path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = fs::File::options().create(true).append(true).open(path).unwrap();
        file.write_all(content.as_ref()).unwrap();
    }

    /// Builds the command that runs `example`. The command inherits no settings or credentials from this process.
    pub fn build_command(&self, example: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(get_example_path(example));
        command.args(arguments).current_dir(self.directory.path()).env_clear().env("TMPDIR", self.path("tmp"));
        command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"));
        command.env("STREAM_JOB_PROFILE", "local").env("STREAM_JOB_STATUS_LISTEN", "off");
        command
    }

    pub fn start_job(&self, example: &str, arguments: &[&str]) -> JobProcess {
        JobProcess::spawn(self.build_command(example, arguments))
    }

    /// Starts `example` and waits until it exits.
    pub fn run_job(&self, example: &str, arguments: &[&str]) -> ProcessOutput {
        self.start_job(example, arguments).wait()
    }

    /// Lists the published files in `output_directory`, sorted by name. Hidden and metadata files are excluded.
    pub fn list_output_files(&self, output_directory: &str) -> Vec<String> {
        let is_published = |name: &String| !name.split('/').any(|component| component.starts_with(['.', '_']));
        list_files(&self.path(output_directory)).into_iter().filter(is_published).collect()
    }

    /// Reads the lines of all published files in `output_directory`, in the order of the file names.
    pub fn read_output(&self, output_directory: &str) -> Vec<String> {
        let read_file = |name: &String| fs::read_to_string(self.path(output_directory).join(name)).unwrap();
        let content: String = self.list_output_files(output_directory).iter().map(read_file).collect();
        content.lines().map(str::to_owned).collect()
    }
}

/// Lists the files in `directory` recursively, as relative paths. Tolerates concurrent creation and deletion.
pub fn list_files(directory: &Path) -> BTreeSet<String> {
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
            files.extend(list_files(&entry.path()).iter().map(|relative_path| format!("{name}/{relative_path}")));
        } else {
            files.insert(name);
        }
    }
    files
}
