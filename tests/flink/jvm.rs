//! Runs the programs in `java/` against a release of Flink. Jars and classes are cached across test runs.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use xxhash_rust::xxh3::xxh3_64;

const TEST_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/flink");

/// A release of Flink on Maven Central.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flink {
    pub version: &'static str,
}

pub const FLINK_1: Flink = Flink { version: "1.20.3" };
pub const FLINK_2: Flink = Flink { version: "2.3.0" };

/// The output of a command that succeeded.
pub struct CommandOutput {
    pub stdout: String,
    /// For a Flink program, this contains Flink's log at level INFO and above.
    pub stderr: String,
}

impl Flink {
    /// Runs `java/<program>.java` with `input` on its standard input. Panics with its output if it fails.
    ///
    /// Only that file and the files that it references are compiled, so a program need not compile against every
    /// release.
    pub fn run_program(self, program: &str, arguments: &[&str], input: &str) -> CommandOutput {
        let class_path = self.resolve_class_path();
        let class_directory = self.compile_program(program, &class_path);
        let temporary_directory = tempfile::tempdir().unwrap();
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_bytes()).unwrap();
        stdin.rewind().unwrap();
        run_command(
            Command::new("java")
                // The programs are short-lived, so start-up time matters more than throughput.
                .args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", "-Dfile.encoding=UTF-8"])
                .arg("--add-opens=java.base/java.util=ALL-UNNAMED")
                .arg(format!("-Djava.io.tmpdir={}", temporary_directory.path().display()))
                .args(["-cp", &format!("{}:{class_path}", class_directory.display()), program])
                .args(arguments)
                // Java decodes file names with the encoding of the locale.
                .env("LC_ALL", "C.UTF-8")
                .stdin(stdin),
        )
    }

    /// Returns the class path of Flink and its dependencies, which Maven downloads if necessary.
    fn resolve_class_path(self) -> String {
        const CLASS_PATH_FILE: &str = "class-path";
        let pom_path = Path::new(TEST_DIRECTORY).join("pom.xml");
        let pom = fs::read(&pom_path).unwrap();
        let directory = get_or_create_cache_entry(&format!("jars-{}", self.version), &pom, |directory| {
            run_command(
                Command::new("mvn")
                    .args(["--quiet", "--batch-mode", "dependency:build-classpath", "--file"])
                    .arg(&pom_path)
                    .arg(format!("-Dflink.version={}", self.version))
                    .arg(format!("-Dmdep.outputFile={}", directory.join(CLASS_PATH_FILE).display())),
            );
        });
        fs::read_to_string(directory.join(CLASS_PATH_FILE)).unwrap()
    }

    /// Compiles `program` unless it is cached, and returns the directory of its class files.
    fn compile_program(self, program: &str, class_path: &str) -> PathBuf {
        let source_directory = Path::new(TEST_DIRECTORY).join("java");
        let mut source_paths: Vec<PathBuf> =
            fs::read_dir(&source_directory).unwrap().map(|entry| entry.unwrap().path()).collect();
        source_paths.sort();
        let cache_key: Vec<u8> =
            source_paths.iter().flat_map(|path| fs::read(path).unwrap()).chain(class_path.bytes()).collect();
        get_or_create_cache_entry(&format!("{program}-{}", self.version), &cache_key, |directory| {
            run_command(
                Command::new("javac")
                    .args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "-encoding", "UTF-8", "-cp", class_path, "-d"])
                    .arg(directory)
                    .arg("-sourcepath")
                    .args([&source_directory, &source_directory.join(format!("{program}.java"))]),
            );
        })
    }
}

/// Returns the cache directory for `name` and `cache_key`. Calls `populate` on it unless an earlier call completed.
fn get_or_create_cache_entry(name: &str, cache_key: &[u8], populate: impl FnOnce(&Path)) -> PathBuf {
    let cache_root = std::env::var_os("XDG_CACHE_HOME")
        .filter(|directory| !directory.is_empty())
        .map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from)
        .join("stream-job/flink-tests");
    let directory = cache_root.join(format!("{name}-{:016x}", xxh3_64(cache_key)));
    fs::create_dir_all(&directory).unwrap();
    // All entries share one lock, because two Maven processes must not download into one repository concurrently.
    let lock_file = File::create(cache_root.join("lock")).unwrap();
    lock_file.lock().unwrap();
    if !directory.join("complete").exists() {
        populate(&directory);
        File::create(directory.join("complete")).unwrap();
    }
    directory
}

/// Runs `command` and asserts that it succeeds.
fn run_command(command: &mut Command) -> CommandOutput {
    let program = command.get_program().display().to_string();
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {program}: {error}; see scripts/test"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{program} failed:\n{stdout}\n{stderr}");
    CommandOutput { stdout, stderr }
}
