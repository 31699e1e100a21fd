//! Compiles a separate Cargo project that renames the `stream-job` dependency.

use std::fs;
use std::path::Path;
use std::process::Command;

const MAIN_SOURCE: &str = r#"
#[derive(engine::JobConfig)]
#[config(crate = "engine")]
struct Config {
    #[config(range = 1..=10)]
    limit: u32,
}

#[engine::stream_job(crate = "engine", name = "orders", profiles = "job.toml")]
fn main(_: &engine::Job, config: &Config) {
    println!("{}", config.limit);
}
"#;

#[test]
#[ignore = "runs Cargo on a separate project"]
fn recompiles_after_profile_file_changes() {
    let workspace_root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let temporary_directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let project_directory = temporary_directory.join("renamed");
    fs::create_dir_all(project_directory.join("src")).unwrap();
    // With the workspace's lock file, build profiles and target directory, Cargo reuses the checked dependencies.
    let workspace_manifest = fs::read_to_string(workspace_root.join("Cargo.toml")).unwrap();
    let profiles = &workspace_manifest[workspace_manifest.find("[profile.").unwrap()..];
    let dependency = format!("engine = {{ package = 'stream-job', path = '{}' }}", workspace_root.display());
    let manifest =
        format!("[workspace]\n[package]\nname = 'renamed'\nedition = '2021'\n[dependencies]\n{dependency}\n{profiles}");
    fs::write(project_directory.join("Cargo.toml"), manifest).unwrap();
    fs::copy(workspace_root.join("Cargo.lock"), project_directory.join("Cargo.lock")).unwrap();
    fs::write(project_directory.join("src/main.rs"), MAIN_SOURCE).unwrap();

    let check_with_limit = |limit: u32| {
        fs::write(project_directory.join("job.toml"), format!("[local]\nlimit = {limit}")).unwrap();
        let output = Command::new(env!("CARGO"))
            .args(["check", "--offline", "--target-dir"])
            .arg(temporary_directory.parent().unwrap())
            .current_dir(&project_directory)
            .output()
            .unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
    };
    let (is_success, stderr) = check_with_limit(5);
    assert!(is_success, "{stderr}");
    let (is_success, stderr) = check_with_limit(50);
    assert!(!is_success && stderr.contains("job.toml:2: invalid `limit`: `50` is out of range"), "{stderr}");
}
