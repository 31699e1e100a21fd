//! Finds the executables of the examples.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

static EXECUTABLES: LazyLock<BTreeMap<String, PathBuf>> = LazyLock::new(build_examples);

/// Returns the path of the executable of the example `name`.
pub fn get_example_path(name: &str) -> &'static Path {
    EXECUTABLES.get(name).unwrap_or_else(|| panic!("Cargo built no example named `{name}` with these features"))
}

/// Asks Cargo for the path of each example. With the options of this test's own build, it compiles nothing again.
fn build_examples() -> BTreeMap<String, PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).args(["build", "--examples", "--message-format=json"]);
    if cfg!(feature = "full") {
        cargo.args(["--workspace", "--all-features"]);
    } else {
        let features = [
            ("rocksdb", cfg!(feature = "rocksdb")),
            ("kafka", cfg!(feature = "kafka")),
            ("s3", cfg!(feature = "s3")),
            ("hdfs", cfg!(feature = "hdfs")),
        ];
        for (feature, _) in features.iter().filter(|(_, is_enabled)| *is_enabled) {
            cargo.args(["--features", feature]);
        }
    }
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    // Cargo sets these variables for the test. Build scripts that watch them would run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{cargo:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .map(Result::unwrap)
        .filter_map(|message| {
            Some((message["target"]["name"].as_str()?.to_owned(), message["executable"].as_str()?.into()))
        })
        .collect()
}
