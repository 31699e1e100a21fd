//! Lists the files that belong to an input.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use checkpoint_core::StorageLocation;

use super::decompression::DecompressingReader;
use crate::connectors::files::paths;
use crate::error::{Error, ErrorKind, Result};
use crate::io::ConnectorContext;
use crate::store::{self, ObjectMeta, Store};

const MIN_LOCAL_POLL_INTERVAL: Duration = Duration::from_millis(100);
const MIN_REMOTE_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// The poll interval grows with the number of files, so that polling uses well under 1% of a core.
const POLL_INTERVAL_PER_FILE_MICROS: u64 = 800;

/// Lists the files of one input, except hidden files, checkpoints and the job's own output.
pub struct FileLister {
    /// The input directory, or the parent directory of a single-file input.
    pub(super) store: Arc<dyn Store>,
    /// The canonical path or URL of the input, which does not depend on the working directory.
    pub(super) root: String,
    /// The name of the file, if the input is a single file.
    pub(super) single_file_name: Option<String>,
    follow: bool,
    /// The job id as a path component.
    job_component: String,
    /// The relative path of the job's checkpoint directory with a trailing `/`, if that directory is inside the input.
    checkpoint_prefix: Option<String>,
    /// The README paths that have been found inside the input, each of which marks an output directory of this job.
    output_readme_paths: HashSet<String>,
    /// The number of files in the latest listing, before filtering.
    listed_file_count: usize,
}

impl FileLister {
    /// Opens the input at `location`, and detects whether it is a file or a directory.
    pub fn open(location: &StorageLocation, context: &ConnectorContext) -> Result<Self> {
        let settings = &context.settings;
        let mut store = store::open(location, &settings.stores)?;
        let mut root = canonicalize_location(location);
        let mut single_file_name = None;
        if store.head("")?.is_some() {
            let (directory, file_name) = split_file_name(location)?;
            store = store::open(&directory, &settings.stores)?;
            root = format!("{}/{file_name}", canonicalize_location(&directory));
            single_file_name = Some(file_name);
        } else if matches!(location, StorageLocation::Local(path) if !path.is_dir()) {
            return Err(create_missing_input_error(&location.to_string()));
        }
        let checkpoint_directory =
            format!("{}/{}/", canonicalize_location(&settings.checkpoints.path), settings.job_id);
        let checkpoint_prefix = checkpoint_directory.strip_prefix(&format!("{root}/")).map(str::to_owned);
        Ok(Self {
            store,
            root,
            single_file_name,
            follow: context.follow,
            job_component: paths::to_path_component(&settings.job_id),
            checkpoint_prefix,
            output_readme_paths: HashSet::new(),
            listed_file_count: 0,
        })
    }

    /// Checks that the input exists and that its first file can be opened.
    pub fn check_readable(mut self) -> Result<()> {
        match self.list_files([])?.first().map(|file| DecompressingReader::open(&*self.store, &file.name)) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => Err(error),
            // An object store cannot distinguish an empty directory from a mistyped prefix.
            None if self.listed_file_count == 0 && !self.is_local() && !self.follow => {
                Err(create_missing_input_error(&self.root))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn is_local(&self) -> bool {
        self.store.local_path("").is_some()
    }

    /// Returns the interval between two listings with `--follow`.
    pub(super) fn compute_poll_interval(&self) -> Duration {
        let min_interval = if self.is_local() { MIN_LOCAL_POLL_INTERVAL } else { MIN_REMOTE_POLL_INTERVAL };
        min_interval.max(Duration::from_micros(POLL_INTERVAL_PER_FILE_MICROS * self.listed_file_count as u64))
    }

    /// Lists the input's files in read order. For a single-file input, the result also includes those of
    /// `tracked_names` that still exist, which are its rotated versions.
    pub(super) fn list_files<'a>(
        &mut self,
        tracked_names: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<ObjectMeta>> {
        let Some(file_name) = self.single_file_name.clone() else { return self.list_directory() };
        let names: HashSet<String> = tracked_names.into_iter().map(str::to_owned).chain([file_name]).collect();
        self.listed_file_count = names.len();
        let files = names.iter().filter_map(|name| self.store.head(name).transpose()).collect::<Result<_>>()?;
        Ok(self.sort_oldest_first(files))
    }

    /// Lists the input's files in read order. For a single-file input, the result includes all sibling files, because
    /// the file may have been renamed to any of them.
    pub(super) fn list_files_with_siblings(&mut self) -> Result<Vec<ObjectMeta>> {
        if self.single_file_name.is_none() {
            return self.list_directory();
        }
        let files = match self.store.local_path("") {
            // `Store::list` would recurse into every subdirectory, and fail on an unrelated entry that is not readable.
            Some(directory) => {
                let entries = directory.read_dir().into_iter().flatten().flatten();
                entries.filter_map(|entry| self.store.head(entry.file_name().to_str()?).ok()?).collect()
            }
            None => self.store.list("")?.into_iter().filter(|file| !file.name.contains('/')).collect(),
        };
        Ok(self.sort_oldest_first(files))
    }

    fn list_directory(&mut self) -> Result<Vec<ObjectMeta>> {
        let all_files = self.store.list("")?;
        self.listed_file_count = all_files.len();
        // A savepoint is a directory with a `_metadata` file, and the names of its other entries start with `run-`.
        let excluded_prefixes: Vec<String> = all_files
            .iter()
            .filter_map(|file| Some(format!("{}run-", file.name.strip_suffix("_metadata")?)))
            .filter(|prefix| !prefix.contains("/chk-"))
            .chain(self.checkpoint_prefix.clone())
            .collect();
        let mut input_files = Vec::with_capacity(all_files.len());
        let mut checked_readme_paths = HashSet::new();
        for file in all_files {
            let is_checkpoint_file = excluded_prefixes.iter().any(|prefix| file.name.starts_with(prefix));
            if !paths::is_hidden(&file.name)
                && !is_checkpoint_file
                && !self.is_job_output(&file.name, &mut checked_readme_paths)?
            {
                input_files.push(file);
            }
        }
        Ok(input_files)
    }

    /// Sorts `files` by modification time and name, except that the file of a single-file input comes last.
    fn sort_oldest_first(&self, mut files: Vec<ObjectMeta>) -> Vec<ObjectMeta> {
        files.sort_by_cached_key(|file| {
            let is_input_file = Some(&file.name) == self.single_file_name.as_ref();
            (is_input_file, file.modified, file.name.clone())
        });
        files
    }

    /// Returns whether a sink of this job published the file `name`, by searching its ancestor directories for that
    /// sink's README. `checked_readme_paths` prevents repeated requests within one listing.
    ///
    /// This queries the store, because a listing that includes the file may have missed a README that was written
    /// concurrently.
    fn is_job_output(&mut self, name: &str, checked_readme_paths: &mut HashSet<String>) -> Result<bool> {
        let Some(sink_component) = name.rsplit('/').next().and_then(paths::parse_sink_component) else {
            return Ok(false);
        };
        for directory in name.match_indices('/').map(|(index, _)| &name[..=index]).chain([""]) {
            let readme_path = format!("{directory}{}", paths::format_readme_path(&self.job_component, sink_component));
            if self.output_readme_paths.contains(&readme_path) {
                return Ok(true);
            }
            if checked_readme_paths.contains(&readme_path) {
                continue;
            }
            if self.store.head(&readme_path)?.is_some() {
                let url = self.store.display_url(directory);
                tracing::warn!(path = url, "skipping the input files that this job wrote to {url}");
                self.output_readme_paths.insert(readme_path);
                return Ok(true);
            }
            checked_readme_paths.insert(readme_path);
        }
        Ok(false)
    }
}

fn create_missing_input_error(input: &str) -> Error {
    let hint = if input.contains(['*', '?']) {
        "glob patterns are not expanded, so specify the directory"
    } else {
        "specify the path of a file or a directory"
    };
    Error::input(format_args!("the input {input} does not exist; {hint}"))
}

/// Returns the URL of a remote `location`, or the absolute path of a local one with `/` as the separator.
fn canonicalize_location(location: &StorageLocation) -> String {
    let StorageLocation::Local(path) = location else { return location.to_string() };
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    let absolute_path = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned());
    absolute_path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Splits the location of a file into its parent directory and its name.
fn split_file_name(location: &StorageLocation) -> Result<(StorageLocation, String)> {
    let mut directory = location.clone();
    let file_name = match &mut directory {
        StorageLocation::Local(path) => {
            let file_name = path.file_name().and_then(|name| name.to_str()).map(str::to_owned);
            path.pop();
            file_name
                .ok_or_else(|| Error::input(format_args!("the name of {location} is not valid UTF-8; rename it")))?
        }
        StorageLocation::S3 { prefix: path, .. }
        | StorageLocation::Obs { prefix: path, .. }
        | StorageLocation::Hdfs { path, .. } => {
            let file_name = path.split_off(path.rfind('/').map_or(0, |slash_index| slash_index + 1));
            path.pop();
            file_name
        }
    };
    Ok((directory, file_name))
}
