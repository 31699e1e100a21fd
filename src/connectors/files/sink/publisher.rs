//! Publishes each committed segment as one file, exactly once.
//!
//! Each writer has a hidden metadata directory with a commit marker that names its latest published segment. The marker
//! is the record of what is published, because consumers may move or delete the published files.
//!
//! On a store that can rename, the publisher writes a staged file, renames the previous marker to the new one, and then
//! renames the staged file to its final path. On any other store, it writes the final file and then the marker.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::sync::Arc;

use super::label::decode_label;
use super::metadata_file::{MetadataFile, MetadataFileKind, find_latest_commit_marker};
use crate::connectors::files::paths;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::io::{CheckpointId, ConnectorContext, Publisher, Segment, SegmentId};
use crate::store::Store;

/// The content of the README and of each commit marker.
const README_CONTENT: &[u8] =
    b"The names in this folder record what a job has published. Keep them while the job is in use.\n";

/// The [`Publisher`] of the file sink.
pub struct FilePublisher {
    store: Arc<dyn Store>,
    context: ConnectorContext,
    job_component: String,
    sink_component: String,
    extension: String,
    /// Distinguishes the files of one call of `publish` from those of earlier calls and of a concurrent run.
    token: u64,
    /// The indexes of the writers whose metadata directory has been prepared.
    prepared_writers: HashSet<u32>,
    /// The last segment that was written directly to its final path. A retry does not write it again, because a
    /// consumer may already have moved the file.
    last_written_segment: Option<SegmentId>,
}

impl FilePublisher {
    /// Creates a publisher for the output directory `store`. Its files have the given `extension`.
    pub fn new(store: Arc<dyn Store>, context: &ConnectorContext, extension: &str) -> Self {
        Self {
            store,
            context: context.clone(),
            job_component: paths::to_path_component(&context.settings.job_id),
            sink_component: paths::to_path_component(&context.name),
            extension: extension.split('.').map(paths::to_path_component).collect::<Vec<_>>().join("."),
            token: RandomState::new().hash_one(()),
            prepared_writers: HashSet::new(),
            last_written_segment: None,
        }
    }

    /// Replaces the random token, so that a simulation is deterministic.
    #[cfg(test)]
    pub fn with_token(self, token: u64) -> Self {
        Self { token, ..self }
    }

    /// Checks that the root of `store` is writable and is not a file.
    pub fn check_output_directory(store: &dyn Store) -> Result<()> {
        if store.local_path("").is_some_and(|path| path.exists() && !path.is_dir()) {
            return Err(Error::settings(format_args!(
                "the output {} is a file, but a sink writes multiple files; specify a directory, or `stdout`",
                store.display_url("")
            )));
        }
        store.check_writable().context(|| format!("cannot write to {}", store.display_url("")))
    }

    fn format_metadata_directory(&self) -> String {
        paths::format_metadata_directory(&self.job_component, &self.sink_component)
    }

    fn list_metadata_files(&self, directory: &str) -> Result<Vec<MetadataFile>> {
        Ok(self.store.list(directory)?.iter().filter_map(|file| MetadataFile::parse(&file.name)).collect())
    }

    /// Writes the sink's README if it is missing, and removes incomplete uploads from `writer_directory`. Each of these
    /// steps runs once for each publisher.
    fn prepare_writer_directory(&mut self, writer_index: u32, writer_directory: &str) -> Result<()> {
        if self.prepared_writers.is_empty() {
            let readme_path = paths::format_readme_path(&self.job_component, &self.sink_component);
            if self.store.head(&readme_path)?.is_none() {
                self.store.put(&readme_path, README_CONTENT)?;
            }
        }
        if self.store.can_rename() && !self.prepared_writers.contains(&writer_index) {
            self.store.abort_incomplete_uploads(writer_directory)?;
        }
        self.prepared_writers.insert(writer_index);
        Ok(())
    }

    /// Makes `segment` visible and records it in a commit marker, unless that is already done. Returns the files that
    /// were found in `writer_directory` and may need to be deleted.
    fn commit_segment(&mut self, segment: &Segment, writer_directory: &str) -> Result<Vec<MetadataFile>> {
        let segment_id = segment.id();
        let (partition_directory, header) = decode_label(segment.label());
        let file_name = paths::format_part_file_name(segment_id, &self.sink_component, &self.extension);
        let final_path = format!("{partition_directory}{file_name}");
        // A write of an earlier call may still complete. With the same token, it would look like a staged file that has
        // not been renamed yet.
        self.token = self.token.wrapping_add(1);
        let new_marker = MetadataFile { segment_id, token: self.token, kind: MetadataFileKind::CommitMarker };
        let new_marker_path = new_marker.format_path(writer_directory);
        let staged_path = new_marker.to_staged().format_path(writer_directory);
        loop {
            let mut files = self.list_metadata_files(writer_directory)?;
            match find_latest_commit_marker(&files) {
                // The segment is already committed, but a crash may have prevented the final rename.
                Some(marker) if marker.segment_id >= segment_id => {
                    self.context.check_not_fenced(marker.segment_id)?;
                    // Concurrent runs can each write a first marker. If the staged file of either is gone, the segment
                    // has been visible, and a consumer may have moved it.
                    let is_final_rename_pending = files
                        .iter()
                        .filter(|file| file.segment_id == segment_id && file.kind == MetadataFileKind::CommitMarker)
                        .all(|marker| files.contains(&marker.to_staged()));
                    if marker.segment_id == segment_id && is_final_rename_pending {
                        self.rename_if_exists(&marker.to_staged().format_path(writer_directory), &final_path)?;
                    }
                }
                _ if !self.store.can_rename() => {
                    if self.last_written_segment != Some(segment_id) {
                        self.write_segment(&final_path, &header, segment)?;
                        self.last_written_segment = Some(segment_id);
                    }
                    self.store.put(&new_marker_path, README_CONTENT)?;
                }
                previous_marker => {
                    self.write_segment(&staged_path, &header, segment)?;
                    if let Some(previous_marker) = previous_marker {
                        // Only one of two concurrent runs can rename the marker. The other lists the directory again.
                        if !self.rename_if_exists(&previous_marker.format_path(writer_directory), &new_marker_path)? {
                            continue;
                        }
                        files.retain(|file| *file != previous_marker);
                    } else {
                        // Unlike a rename, this write does not exclude a concurrent run, so look for its marker.
                        self.store.put(&new_marker_path, README_CONTENT)?;
                        continue;
                    }
                    self.rename_if_exists(&staged_path, &final_path)?;
                }
            }
            return Ok(files);
        }
    }

    fn write_segment(&self, path: &str, header: &[u8], segment: &Segment) -> Result<()> {
        // The bytes are copied and not hard-linked, so that a change to the output cannot corrupt the checkpoint.
        self.store.put_from(path, &mut header.chain(segment.open()))
    }

    /// Renames a file. Returns `false` if `source_path` does not exist.
    fn rename_if_exists(&self, source_path: &str, target_path: &str) -> Result<bool> {
        match self.store.rename(source_path, target_path) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::NotFound && self.store.head(source_path)?.is_none() => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl Publisher for FilePublisher {
    fn publish(&mut self, segment: &Segment) -> Result<()> {
        let id = segment.id();
        let writer_directory = format!("{}/{}", self.format_metadata_directory(), id.writer);
        self.prepare_writer_directory(id.writer, &writer_directory)?;
        let metadata_files = self.commit_segment(segment, &writer_directory)?;
        // The segment is visible, so its staged copies and all metadata files of earlier segments are obsolete.
        let obsolete_paths: Vec<String> = metadata_files
            .iter()
            .filter(|file| file.segment_id < id || (file.segment_id == id && file.kind == MetadataFileKind::Staged))
            .map(|file| file.format_path(&writer_directory))
            .collect();
        self.store.delete(&obsolete_paths)
    }

    fn newest_published(&mut self) -> Result<Option<CheckpointId>> {
        let metadata_files = self.list_metadata_files(&self.format_metadata_directory())?;
        Ok(find_latest_commit_marker(&metadata_files).map(|marker| marker.segment_id.checkpoint))
    }
}
