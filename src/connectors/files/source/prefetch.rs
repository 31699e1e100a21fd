//! Prefetches small remote files concurrently, because each costs a round trip regardless of its size.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::position::{FileMetadata, FilePosition};
use crate::store::Store;

/// The maximum number of files that are being fetched or are buffered.
pub(super) const MAX_PREFETCH_FILE_COUNT: usize = 32;
/// A larger file is not prefetched, but streamed when it is read.
const MAX_PREFETCH_FILE_BYTES: u64 = 1 << 20;

/// Fetches each file on a thread of its own, and buffers it until the reader takes it.
#[derive(Default)]
pub(super) struct Prefetcher {
    fetches_by_name: HashMap<String, Fetch>,
}

struct Fetch {
    /// The file's metadata when the fetch started.
    metadata: FileMetadata,
    thread: JoinHandle<Option<Vec<u8>>>,
}

impl Prefetcher {
    /// Starts to fetch the small files among `upcoming_files`, up to [`MAX_PREFETCH_FILE_COUNT`].
    pub fn start_fetches<'a>(
        &mut self,
        store: &Arc<dyn Store>,
        upcoming_files: impl Iterator<Item = &'a FilePosition>,
    ) {
        for file in upcoming_files.filter(|file| file.metadata.size_bytes <= MAX_PREFETCH_FILE_BYTES) {
            if self.fetches_by_name.len() >= MAX_PREFETCH_FILE_COUNT || self.fetches_by_name.contains_key(&file.name) {
                continue;
            }
            let store = Arc::clone(store);
            let name = file.name.clone();
            let size_bytes = file.metadata.size_bytes;
            let builder = thread::Builder::new().name("fetch".into());
            // If the thread cannot be spawned, the file is streamed when it is read.
            if let Ok(thread) = builder.spawn(move || fetch_file(&*store, &name, size_bytes)) {
                self.fetches_by_name.insert(file.name.clone(), Fetch { metadata: file.metadata.clone(), thread });
            }
        }
    }

    /// Waits for the fetch of `file` and returns its bytes. Returns `None` if the file was not prefetched, has changed,
    /// or could not be fetched. The caller then opens the file, which reports any error.
    pub fn take_bytes(&mut self, file: &FilePosition) -> Option<Vec<u8>> {
        let fetch = self.fetches_by_name.remove(&file.name).filter(|fetch| fetch.metadata == file.metadata)?;
        fetch.thread.join().ok()?
    }

    /// Discards the fetches of all files except `pending_files`.
    pub fn retain_files<'a>(&mut self, pending_files: impl Iterator<Item = &'a FilePosition>) {
        let mut previous_fetches = std::mem::take(&mut self.fetches_by_name);
        self.fetches_by_name.extend(pending_files.filter_map(|file| previous_fetches.remove_entry(&file.name)));
    }
}

/// Reads the entire file `name`. Returns `None` on an error, or if its size is not `expected_bytes`.
fn fetch_file(store: &dyn Store, name: &str, expected_bytes: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected_bytes as usize + 1);
    store.open(name, 0).ok()?.take(expected_bytes + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() as u64 == expected_bytes).then_some(bytes)
}
