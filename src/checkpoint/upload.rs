//! Uploads working files to the store in the background.
//!
//! An upload is independent of any checkpoint. It is retried until it succeeds or its last reference is dropped, so an
//! upload that outlasts the timeout of one checkpoint still serves the next.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{FileRef, LocalFile};
use crate::backoff::Backoff;
use crate::error::{Error, Result};
use crate::store::Store;

const THREAD_COUNT: usize = 4;
/// The delay is constant, because remote stores already back off exponentially within each call.
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// A working file and its copy in the store.
pub struct Upload {
    /// The copy in the store, which exists once [`is_complete`](Self::is_complete) returns `true`.
    pub file: FileRef,
    /// The working file.
    pub local_file: LocalFile,
    /// The uploader's counter that includes the size of this file, or `None` once the upload is complete.
    pending_bytes: Mutex<Option<Arc<AtomicU64>>>,
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.release_pending_bytes();
    }
}

impl Upload {
    /// Creates a completed upload for a `local_file` that was downloaded from `file`.
    pub fn already_uploaded(file: FileRef, local_file: LocalFile) -> Arc<Self> {
        Arc::new(Self { file, local_file, pending_bytes: Mutex::new(None) })
    }

    /// Returns whether the file is in the store.
    pub fn is_complete(&self) -> bool {
        self.pending_bytes.lock().is_none()
    }

    fn release_pending_bytes(&self) {
        if let Some(pending_bytes) = self.pending_bytes.lock().take() {
            pending_bytes.fetch_sub(self.file.size, Ordering::Relaxed);
        }
    }
}

/// A queue of uploads and the thread pool that runs them.
pub struct Uploader {
    store: Arc<dyn Store>,
    queue: Mutex<UploadQueue>,
    pending_bytes: Arc<AtomicU64>,
    upload_enqueued: Condvar,
    upload_finished: Condvar,
}

#[derive(Default)]
struct UploadQueue {
    uploads: VecDeque<Weak<Upload>>,
    /// The error of the most recent upload, or `None` if it succeeded.
    last_error: Option<Error>,
    is_closed: bool,
}

impl Uploader {
    /// Starts the upload threads, which run until [`close`](Self::close).
    pub fn start(store: Arc<dyn Store>) -> Result<Arc<Self>> {
        let uploader = Arc::new(Self {
            store,
            queue: Mutex::default(),
            pending_bytes: Arc::default(),
            upload_enqueued: Condvar::new(),
            upload_finished: Condvar::new(),
        });
        for _ in 0..THREAD_COUNT {
            let uploader = Arc::clone(&uploader);
            std::thread::Builder::new().name("upload".into()).spawn(move || uploader.run_upload_loop())?;
        }
        Ok(uploader)
    }

    /// Enqueues the upload of `local_file` to `path`. Dropping the last reference to the result cancels the upload.
    pub fn enqueue_upload(&self, local_file: LocalFile, path: String) -> Arc<Upload> {
        self.pending_bytes.fetch_add(local_file.size(), Ordering::Relaxed);
        let upload = Arc::new(Upload {
            file: local_file.to_file_ref(path),
            local_file,
            pending_bytes: Mutex::new(Some(Arc::clone(&self.pending_bytes))),
        });
        self.queue.lock().uploads.push_back(Arc::downgrade(&upload));
        self.upload_enqueued.notify_one();
        upload
    }

    /// Returns the total size of the uploads that are neither complete nor cancelled.
    pub fn pending_bytes(&self) -> u64 {
        self.pending_bytes.load(Ordering::Relaxed)
    }

    /// Returns whether no bytes are waiting to be uploaded.
    pub fn is_idle(&self) -> bool {
        self.pending_bytes() == 0
    }

    /// Waits until all `uploads` are complete. At `deadline`, it returns the last upload error or a timeout.
    pub fn wait_for_uploads(&self, uploads: &[Arc<Upload>], deadline: Instant) -> Result<()> {
        let mut queue = self.queue.lock();
        for upload in uploads {
            while !upload.is_complete() {
                if queue.is_closed || self.upload_finished.wait_until(&mut queue, deadline).timed_out() {
                    return Err(queue.last_error.clone().unwrap_or_else(|| {
                        Error::io(format!("{} is still being written", self.store.display_url(&upload.file.name)))
                    }));
                }
            }
        }
        Ok(())
    }

    /// Cancels the uploads that have not started, and signals the threads to exit.
    pub fn close(&self) {
        self.queue.lock().is_closed = true;
        self.upload_enqueued.notify_all();
        self.upload_finished.notify_all();
    }

    fn run_upload_loop(&self) {
        let mut backoff = Backoff::new(RETRY_DELAY, RETRY_DELAY);
        let mut queue = self.queue.lock();
        while !queue.is_closed {
            let Some(upload) = queue.uploads.pop_front() else {
                self.upload_enqueued.wait(&mut queue);
                continue;
            };
            let result = MutexGuard::unlocked(&mut queue, || self.try_upload(&upload, &mut backoff));
            if let Err(error) = &result {
                if queue.last_error.is_none() && !queue.is_closed {
                    tracing::warn!(%error, "an upload failed and will be retried: {error}");
                }
                queue.uploads.push_back(upload);
            }
            queue.last_error = result.err();
            self.upload_finished.notify_all();
        }
    }

    /// Uploads one file unless it was cancelled. After a failure, this sleeps for the next delay of `backoff`.
    fn try_upload(&self, upload: &Weak<Upload>, backoff: &mut Backoff) -> Result<()> {
        let Some(upload) = upload.upgrade() else { return Ok(()) };
        if let Err(error) = self.store.put_file(&upload.file.name, upload.local_file.path()) {
            std::thread::sleep(backoff.next_delay());
            return Err(error);
        }
        upload.release_pending_bytes();
        Ok(())
    }
}
