//! Inspects the checkpoint directory of the word count.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use stream_job::io::CheckpointId;

use super::sandbox::{Sandbox, list_files};

/// The default checkpoint directory of the word count, relative to its sandbox.
pub const CHECKPOINT_DIRECTORY: &str = ".checkpoints/word-count-local";

pub fn list_checkpoint_files(sandbox: &Sandbox) -> BTreeSet<String> {
    list_files(&sandbox.path(CHECKPOINT_DIRECTORY))
}

/// Returns the highest id among the checkpoints that have a manifest.
pub fn find_latest_checkpoint(sandbox: &Sandbox) -> Option<CheckpointId> {
    list_checkpoint_files(sandbox).iter().filter_map(|name| name.strip_suffix("/_metadata")?.parse().ok()).max()
}

/// Lists the state files that the latest manifest references.
pub fn list_state_files(sandbox: &Sandbox) -> Vec<String> {
    collect_file_names(&read_latest_manifest(sandbox)["shards"], "files")
}

/// Asserts that garbage collection has left only epoch markers and the files of the retained checkpoints, and that no
/// working files remain.
pub fn assert_no_unreferenced_files(sandbox: &Sandbox) {
    let latest_manifest = read_latest_manifest(sandbox);
    let retained_checkpoints = latest_manifest["kept"].as_array().unwrap();
    assert_eq!(retained_checkpoints.len(), 3);
    let mut referenced_files = BTreeSet::new();
    for checkpoint in retained_checkpoints {
        let checkpoint_id = checkpoint["id"].as_str().unwrap();
        let manifest = read_manifest(sandbox, checkpoint_id);
        referenced_files.extend(collect_file_names(&manifest["shards"], "files"));
        referenced_files.extend(collect_file_names(&manifest["output"], "parts"));
        referenced_files.insert(format!("{checkpoint_id}/_metadata"));
        let commit_marker = checkpoint_id.replace("run-", "receipts/").replace("/chk-", "-");
        referenced_files.insert(commit_marker);
    }
    let is_epoch_marker = |name: &str| name.strip_prefix("markers/").is_some_and(|run_id| !run_id.starts_with('.'));
    let mut actual_files = list_checkpoint_files(sandbox);
    actual_files.retain(|name| !is_epoch_marker(name));
    assert_eq!(actual_files, referenced_files);
    assert_eq!(list_files(&sandbox.path("tmp")), BTreeSet::new());
}

fn read_latest_manifest(sandbox: &Sandbox) -> Value {
    read_manifest(sandbox, &find_latest_checkpoint(sandbox).unwrap().to_string())
}

fn read_manifest(sandbox: &Sandbox, checkpoint_id: &str) -> Value {
    let path = sandbox.path(&format!("{CHECKPOINT_DIRECTORY}/{checkpoint_id}/_metadata"));
    let content = fs::read_to_string(path).unwrap();
    let (_header, json) = content.split_once('\n').unwrap();
    serde_json::from_str(json).unwrap()
}

/// Collects the `name` of each file in the array `files_key` of each element of `entries`.
fn collect_file_names(entries: &Value, files_key: &str) -> Vec<String> {
    let files = entries.as_array().unwrap().iter().flat_map(|entry| entry[files_key].as_array().unwrap());
    files.map(|file| file["name"].as_str().unwrap().to_owned()).collect()
}
