//! Replays traced system calls on a disk model and checks the durability rules of the commit protocol.

use std::path::{Path, PathBuf};

use serde_json::Value;
use stream_job::io::{CheckpointId, SegmentId};

use super::disk::DiskModel;
use super::trace::{FileOperation, Syscall};

// Both paths have a parent directory that the job must create.
pub const CHECKPOINT_PATH: &str = "new/checkpoints";
pub const OUTPUT_PATH: &str = "other/out";

/// The number of checked operations of each kind.
#[derive(Debug, Default)]
pub struct CheckCounts {
    pub manifests: usize,
    pub commit_markers: usize,
    pub published_segments: usize,
    /// Segments that one manifest lists and the next one omits.
    pub released_segments: usize,
    pub deleted_files: usize,
}

struct DurabilityChecker {
    disk: DiskModel,
    checkpoint_directory: PathBuf,
    output_directory: PathBuf,
    /// The ids of the complete segments that the previous manifest listed.
    pending_segments: Vec<String>,
    counts: CheckCounts,
}

/// Checks the start of each system call against the files that would survive a power loss at that moment.
pub fn check_durability(root: &Path, syscalls: &[Syscall]) -> Result<CheckCounts, String> {
    let mut checker = DurabilityChecker {
        disk: DiskModel::default(),
        checkpoint_directory: root.join(CHECKPOINT_PATH).join("word-count-local"),
        output_directory: root.join(OUTPUT_PATH),
        pending_segments: Vec::new(),
        counts: CheckCounts::default(),
    };
    let mut events: Vec<_> = syscalls
        .iter()
        .flat_map(|syscall| [(syscall.start_line, false, syscall), (syscall.end_line, true, syscall)])
        .collect();
    events.sort_by_key(|(line_index, has_returned, _)| (*line_index, *has_returned));
    for (_, has_returned, syscall) in events {
        match &syscall.operation {
            _ if has_returned => checker.disk.apply_syscall(syscall),
            FileOperation::Rename(from, to) | FileOperation::Link(from, to) if is_permanent(root, to) => {
                checker
                    .check_creation(from, to)
                    .map_err(|cause| format!("{} is created while {cause}", to.display()))?;
            }
            FileOperation::Create(path) if is_permanent(root, path) && !is_directory(syscalls, path) => {
                return Err(format!("{} is written in place", path.display()));
            }
            FileOperation::Delete(path) if is_permanent(root, path) && !is_directory(syscalls, path) => {
                checker.check_deletion(path).map_err(|cause| format!("{} is deleted while {cause}", path.display()))?;
            }
            _ => {}
        }
    }
    Ok(checker.counts)
}

/// Whether `path` is inside `root` and is neither a working file nor a temporary file.
pub fn is_permanent(root: &Path, path: &Path) -> bool {
    path.starts_with(root) && !path.starts_with(root.join("tmp")) && !get_file_name(path).ends_with(".tmp")
}

pub fn get_file_name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// Whether any of `syscalls` creates an entry inside `path`.
fn is_directory(syscalls: &[Syscall], path: &Path) -> bool {
    syscalls.iter().any(|syscall| match &syscall.operation {
        FileOperation::Create(child) | FileOperation::Link(_, child) => child.parent() == Some(path),
        _ => false,
    })
}

fn parse_manifest(content: &str) -> Value {
    let (_header, json) = content.split_once('\n').unwrap();
    serde_json::from_str(json).unwrap()
}

/// Lists the state files and the segment parts that `manifest` references.
fn list_referenced_files(manifest: &Value) -> impl Iterator<Item = &str> {
    let list_files = |entries_key: &'static str, files_key: &'static str| {
        manifest[entries_key].as_array().unwrap().iter().flat_map(move |entry| entry[files_key].as_array().unwrap())
    };
    list_files("shards", "files").chain(list_files("output", "parts")).map(|file| file["name"].as_str().unwrap())
}

fn parse_commit_marker_name(path: &Path) -> Option<CheckpointId> {
    let (run_id, checkpoint_number) = get_file_name(path).rsplit_once('-')?;
    format!("run-{run_id}/chk-{checkpoint_number}").parse().ok()
}

impl DurabilityChecker {
    /// Checks a rename or a hard link that makes the file `from` visible under its permanent path `to`.
    fn check_creation(&mut self, from: &Path, to: &Path) -> Result<(), String> {
        self.disk.check_content_synced(from)?;
        let name = get_file_name(to);
        if name == "_metadata" {
            self.check_manifest(&parse_manifest(self.disk.get_content(from)), to)
        } else if to.starts_with(self.checkpoint_directory.join("receipts")) {
            self.counts.commit_markers += 1;
            self.disk.check_durable(&self.get_manifest_path(parse_commit_marker_name(to).unwrap()))
        } else if let Some(stem) = name.strip_suffix(".marker") {
            // Once the file sink's marker exists, the segment counts as published.
            let segment_id: SegmentId = stem.split('.').next().unwrap().parse().unwrap();
            self.disk.check_durable(&to.with_extension("staged"))?;
            match self.find_latest_durable_commit() {
                Some(committed_id) if committed_id >= segment_id.checkpoint => Ok(()),
                _ => Err("the commit marker of its checkpoint is not synced".into()),
            }
        } else if name.starts_with("part-") {
            self.counts.published_segments += 1;
            self.disk.check_durable(&from.with_extension("marker"))
        } else {
            Ok(())
        }
    }

    fn check_manifest(&mut self, manifest: &Value, path: &Path) -> Result<(), String> {
        self.counts.manifests += 1;
        let is_savepoint = !path.starts_with(&self.checkpoint_directory);
        if is_savepoint {
            return list_referenced_files(manifest)
                .try_for_each(|file| self.disk.check_durable(&path.with_file_name(file)));
        }
        let checkpoint_id: CheckpointId = manifest["id"].as_str().unwrap().parse().unwrap();
        self.disk.check_durable(&self.checkpoint_directory.join(format!("markers/{}", checkpoint_id.run)))?;
        for file in list_referenced_files(manifest) {
            self.disk.check_durable(&self.checkpoint_directory.join(file))?;
        }

        let segments = manifest["output"].as_array().unwrap().iter().filter(|segment| segment["is_open"] != true);
        let listed_segments: Vec<String> = segments.map(|segment| segment["id"].as_str().unwrap().to_owned()).collect();
        for segment_id in self.pending_segments.iter().filter(|segment_id| !listed_segments.contains(segment_id)) {
            self.counts.released_segments += 1;
            let published_path = self
                .disk
                .list_descendants(&self.output_directory)
                .find(|path| get_file_name(path).starts_with(&format!("part-{segment_id}")))
                .ok_or(format!("it omits the unpublished segment {segment_id}"))?;
            self.disk.check_durable(published_path)?;
        }
        self.pending_segments = listed_segments;
        Ok(())
    }

    fn check_deletion(&mut self, path: &Path) -> Result<(), String> {
        if !path.starts_with(&self.checkpoint_directory) {
            return Ok(());
        }
        self.counts.deleted_files += 1;
        let committed_id = self.find_latest_durable_commit().ok_or("no commit marker is synced")?;
        let manifest_path = self.get_manifest_path(committed_id);
        let manifest = parse_manifest(self.disk.get_content(&manifest_path));
        let is_referenced = list_referenced_files(&manifest).any(|file| self.checkpoint_directory.join(file) == path)
            || path == manifest_path
            || parse_commit_marker_name(path) == Some(committed_id);
        if is_referenced {
            return Err(format!("a power loss would roll back to {committed_id}, which references it"));
        }
        Ok(())
    }

    fn get_manifest_path(&self, checkpoint_id: CheckpointId) -> PathBuf {
        self.checkpoint_directory.join(format!("{checkpoint_id}/_metadata"))
    }

    /// Returns the latest checkpoint whose commit marker would survive a power loss.
    fn find_latest_durable_commit(&self) -> Option<CheckpointId> {
        let commit_marker_directory = self.checkpoint_directory.join("receipts");
        self.disk
            .list_descendants(&commit_marker_directory)
            .filter(|path| self.disk.check_durable(path).is_ok())
            .filter_map(|path| parse_commit_marker_name(path))
            .max()
    }
}
