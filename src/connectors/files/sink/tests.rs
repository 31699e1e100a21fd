//! Tests of the file sink on a temporary local directory.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use checkpoint_core::{JobSettings, Output, StorageLocation};
use serde::Serialize;

use super::FilePublisher;
use crate::checkpoint::WorkingDirectory;
use crate::connectors::files::paths::is_hidden;
use crate::connectors::output::OutputSink;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Arrange, Csv};
use crate::io::{CheckpointId, ConnectorContext, Encode, Publisher, Rolling, Segment, SegmentId, Sink, Staging};
use crate::store::{LocalStore, ObjectMeta, Store};

/// A temporary directory that contains an output directory and a checkpoint directory.
#[derive(Clone)]
struct SinkFixture {
    temp_directory: Arc<tempfile::TempDir>,
    output_store: LocalStore,
}

impl SinkFixture {
    fn new() -> Self {
        let temp_directory = Arc::new(tempfile::tempdir().unwrap());
        Self { output_store: LocalStore::new(temp_directory.path().join("out")), temp_directory }
    }

    fn output_directory(&self) -> PathBuf {
        self.temp_directory.path().join("out")
    }

    fn create_sink<F>(&self, format: F) -> OutputSink<F> {
        OutputSink::new(&Output::Files(StorageLocation::Local(self.output_directory())), format)
    }

    /// Writes `records`, and returns the segments that the checkpoint `checkpoint_number` would store.
    fn stage_segments<T>(
        &self,
        format: impl Encode<T>,
        checkpoint_number: u64,
        records: &[T],
        timestamps: &[i64],
    ) -> Result<Vec<Segment>> {
        let mut staging = Staging::new(WorkingDirectory::create(Some(self.temp_directory.path()))?);
        let mut writer = self.create_sink(format).writer(&create_context("job", "sink"))?;
        writer.write(records, timestamps, &mut staging)?;
        let store = Arc::new(LocalStore::new(self.temp_directory.path().join("checkpoints")));
        let checkpoint = CheckpointId { number: checkpoint_number, ..Default::default() };
        let segments = (0..).zip(staging.take_files()?).map(|(index, (label, file))| {
            let id = SegmentId { checkpoint, writer: 0, index };
            store.put_file(&id.to_string(), file.path()).unwrap();
            Segment::new(id, label, store.clone(), vec![file.to_file_ref(id.to_string())])
        });
        Ok(segments.collect())
    }

    /// Returns one segment for each of `segment_count` checkpoints. Its only record is the checkpoint's number.
    fn stage_numbered_segments(&self, segment_count: u64) -> Vec<Segment> {
        (1..=segment_count).flat_map(|number| self.stage_segments(Csv, number, &[number], &[]).unwrap()).collect()
    }

    fn create_publisher(&self, can_rename: bool) -> FilePublisher {
        self.create_publisher_with_hook(can_rename, || Ok(()))
    }

    /// Creates a publisher that calls `hook` before each call of its store.
    fn create_publisher_with_hook(
        &self,
        can_rename: bool,
        hook: impl FnMut() -> Result<()> + Send + 'static,
    ) -> FilePublisher {
        let store =
            InterceptingStore { inner: self.output_store.clone(), can_rename, hook: Mutex::new(Box::new(hook)) };
        FilePublisher::new(Arc::new(store), &create_context("job", "sink"), "csv")
    }

    /// Removes the published files, as a downstream consumer does, and returns their contents by path.
    fn consume_published_files(&self) -> BTreeMap<String, String> {
        let paths: Vec<String> = self.list_output_paths().into_iter().filter(|path| !is_hidden(path)).collect();
        let read_file = |path| String::from_utf8(self.output_store.get(path).unwrap()).unwrap();
        let contents_by_path = paths.iter().map(|path| (path.clone(), read_file(path))).collect();
        self.output_store.delete(&paths).unwrap();
        contents_by_path
    }

    /// Lists all files in the output directory, and asserts that none is empty.
    fn list_output_paths(&self) -> Vec<String> {
        let files = self.output_store.list("").unwrap();
        assert!(files.iter().all(|file| file.size > 0), "{files:?}");
        files.into_iter().map(|file| file.name).collect()
    }
}

fn create_context(job_id: &str, sink_name: &str) -> ConnectorContext {
    ConnectorContext::new(Arc::new(JobSettings::for_test(job_id, "unused")), sink_name)
}

fn publish_all(publisher: &mut FilePublisher, segments: &[Segment]) -> Result<()> {
    segments.iter().try_for_each(|segment| publisher.publish(segment))
}

/// Returns a hook that runs `action` once, before the store call with the 0-based index `call_index`.
fn run_before_call(
    call_index: usize,
    mut action: impl FnMut() -> Result<()> + Send,
) -> impl FnMut() -> Result<()> + Send {
    let mut call_indexes = 0..;
    move || if call_indexes.next() == Some(call_index) { action() } else { Ok(()) }
}

#[test]
fn publishes_first_segment_once_when_concurrent_run_publishes_it_at_any_store_call() {
    for call_index in 0..12 {
        let fixture = SinkFixture::new();
        let segments = Arc::new(fixture.stage_numbered_segments(1));
        let contents = Arc::new(Mutex::new(Vec::new()));
        let concurrent_run = run_before_call(call_index, {
            let fixture = fixture.clone();
            let segments = Arc::clone(&segments);
            let contents = Arc::clone(&contents);
            move || {
                publish_all(&mut fixture.create_publisher(true), &segments)?;
                contents.lock().unwrap().extend(fixture.consume_published_files().into_values());
                Ok(())
            }
        });
        publish_all(&mut fixture.create_publisher_with_hook(true, concurrent_run), &segments).unwrap();
        let mut contents = contents.lock().unwrap();
        contents.extend(fixture.consume_published_files().into_values());
        assert_eq!(*contents, ["1\n"], "call {call_index}");
    }
}

#[test]
fn publishes_each_file_once_after_crash_at_any_store_call() {
    for can_rename in [true, false] {
        for call_index in 0..22 {
            let fixture = SinkFixture::new();
            let segments = fixture.stage_numbered_segments(3);
            let crash_hook = run_before_call(call_index, || Err(Error::io("injected crash")));
            // This succeeds if the publisher makes no more than `call_index` calls.
            let _ = publish_all(&mut fixture.create_publisher_with_hook(can_rename, crash_hook), &segments);
            let mut contents = Vec::new();
            // Without renames, a file and its marker are two writes, so a file that is consumed now may be duplicated.
            if can_rename {
                contents.extend(fixture.consume_published_files().into_values());
            }
            let mut publisher = fixture.create_publisher(can_rename);
            for _ in 0..2 {
                publish_all(&mut publisher, &segments).unwrap();
                contents.extend(fixture.consume_published_files().into_values());
            }
            assert_eq!(contents, ["1\n", "2\n", "3\n"], "call {call_index}");
            let remaining_paths = fixture.list_output_paths();
            assert_eq!(remaining_paths.len(), 2, "expected only the README and one marker: {remaining_paths:?}");
            assert_eq!(publisher.newest_published().unwrap().unwrap().number, 3);
        }
    }
}

#[test]
fn does_not_rewrite_consumed_file_on_retry_without_renames() {
    for call_index in 0..22 {
        let fixture = SinkFixture::new();
        let failure_hook = run_before_call(call_index, || Err(Error::io("injected failure")));
        let mut publisher = fixture.create_publisher_with_hook(false, failure_hook);
        let mut contents = Vec::new();
        for segment in fixture.stage_numbered_segments(3) {
            while publisher.publish(&segment).is_err() {
                contents.extend(fixture.consume_published_files().into_values());
            }
        }
        contents.extend(fixture.consume_published_files().into_values());
        assert_eq!(contents, ["1\n", "2\n", "3\n"], "call {call_index}");
    }
}

#[test]
fn publishes_no_duplicates_when_older_run_resumes_after_newer_run() {
    for call_index in 0..14 {
        let fixture = SinkFixture::new();
        let contents = Arc::new(Mutex::new(Vec::new()));
        let segments = fixture.stage_numbered_segments(4);
        fixture.create_publisher(true).publish(&segments[0]).unwrap();
        let execute_newer_run = {
            let fixture = fixture.clone();
            let segments = segments.clone();
            let contents = Arc::clone(&contents);
            move || {
                for segment in &segments {
                    fixture.create_publisher(true).publish(segment)?;
                }
                contents.lock().unwrap().extend(fixture.consume_published_files().into_values());
                Ok(())
            }
        };
        let mut older_publisher =
            fixture.create_publisher_with_hook(true, run_before_call(call_index, execute_newer_run.clone()));
        publish_all(&mut older_publisher, &segments[1..3]).unwrap();
        execute_newer_run().unwrap();
        assert_eq!(*contents.lock().unwrap(), ["1\n", "2\n", "3\n", "4\n"], "call {call_index}");
        let remaining_paths = fixture.list_output_paths();
        assert_eq!(remaining_paths.len(), 2, "call {call_index}: {remaining_paths:?}");
    }
}

#[test]
fn isolates_sinks_and_jobs_that_share_output_directory() {
    let fixture = SinkFixture::new();
    let create_publisher = |job_id, sink_name| {
        Sink::<u64>::publisher(&fixture.create_sink(Csv), &create_context(job_id, sink_name)).unwrap().unwrap()
    };
    let segments = fixture.stage_numbered_segments(2);
    create_publisher("job", "../a").publish(&segments[1]).unwrap();
    create_publisher("job", "b").publish(&segments[1]).unwrap();
    assert_eq!(create_publisher("job2", "b").newest_published().unwrap(), None);
    create_publisher("job2", "b").publish(&segments[0]).unwrap();
    assert_eq!(fixture.consume_published_files().into_values().collect::<Vec<_>>(), ["1\n", "2\n", "2\n"]);
}

#[test]
fn writes_one_file_with_one_header_for_each_partition() {
    #[derive(Serialize)]
    struct Row {
        // The name is not ASCII, to test the encoding of the header in the segment label.
        größe: i64,
    }
    let fixture = SinkFixture::new();
    let timestamps = [1_706_677_200_000, -1, 1_706_680_799_999, 1_706_680_800_000];
    let format = Csv.with_header().partitioned_by_hour().rolling("1mb", "15min");
    let rows = [0, 1, 2, 3].map(|größe| Row { größe });
    for segment in fixture.stage_segments(format.clone(), 1, &rows, &timestamps).unwrap() {
        fixture.create_publisher(true).publish(&segment).unwrap();
    }
    let actual: Vec<String> =
        fixture.consume_published_files().iter().map(|(path, content)| format!("{} {content}", &path[..28])).collect();
    let expected = [
        "date=1969-12-31/hour=23/part größe\n1\n",
        "date=2024-01-31/hour=05/part größe\n0\n2\n",
        "date=2024-01-31/hour=06/part größe\n3\n",
    ];
    assert_eq!(actual, expected);
    let expected_policy = Rolling { size: 1 << 20, age: Duration::from_secs(900) };
    assert_eq!(Sink::<Row>::rolling(&fixture.create_sink(format.clone())), expected_policy);
    assert_eq!(Sink::<Row>::rolling(&OutputSink::new(&Output::Stdout, format)), Rolling::default());
}

#[test]
fn rejects_partitioning_without_valid_timestamps() {
    let fixture = SinkFixture::new();
    let get_error_message = |timestamps: &[i64]| {
        fixture.stage_segments(Csv.partitioned_by_date(), 1, &[1], timestamps).err().unwrap().to_string()
    };
    assert!(get_error_message(&[]).contains("its stream has no timestamps"));
    assert!(get_error_message(&[1_706_677_200_000_000]).contains("event times are in milliseconds"));
}

#[test]
fn check_rejects_invalid_output_configuration() {
    let fixture = SinkFixture::new();
    let context = create_context("job", "sink");
    let error = Sink::<u64>::check(&fixture.create_sink(Csv.rolling("128", "1h")), &context).unwrap_err();
    assert!(error.kind() == ErrorKind::Settings && error.to_string().contains("`128` has no unit"), "{error}");

    std::fs::write(fixture.output_directory(), "x").unwrap();
    let error = Sink::<u64>::check(&fixture.create_sink(Csv), &context).unwrap_err();
    assert!(error.to_string().contains("is a file"), "{error}");
    let store_below_file = LocalStore::new(fixture.output_directory().join("subdirectory"));
    assert!(FilePublisher::check_output_directory(&store_below_file).is_err());
}

/// A local store that calls `hook` before each operation, and fails the operation if `hook` fails.
struct InterceptingStore {
    inner: LocalStore,
    can_rename: bool,
    hook: Mutex<Box<dyn FnMut() -> Result<()> + Send>>,
}

macro_rules! intercept_methods {
    ($($method:ident($($parameter:ident: $parameter_type:ty),*) -> $result:ty;)*) => {$(
        fn $method(&self, $($parameter: $parameter_type),*) -> Result<$result> {
            self.hook.lock().unwrap()()?;
            self.inner.$method($($parameter),*)
        }
    )*};
}

impl Store for InterceptingStore {
    intercept_methods! {
        put(name: &str, bytes: &[u8]) -> ();
        put_file(name: &str, file: &Path) -> ();
        put_from(name: &str, content: &mut dyn Read) -> ();
        open(name: &str, offset: u64) -> Box<dyn Read + Send>;
        head(name: &str) -> Option<ObjectMeta>;
        list(directory: &str) -> Vec<ObjectMeta>;
        delete(names: &[String]) -> ();
        rename(from: &str, to: &str) -> ();
        abort_incomplete_uploads(directory: &str) -> ();
    }

    fn can_rename(&self) -> bool {
        self.can_rename
    }

    fn display_url(&self, name: &str) -> String {
        self.inner.display_url(name)
    }
}
