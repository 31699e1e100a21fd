//! The input that a test has fed to the sources. Like a real input, it survives crashes and can be replayed.

use std::any::type_name;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use crate::dataflow::{AnyOutputPort, BATCH_RECORD_COUNT, Batch, SourceReport, Split};
use crate::error::{Error, Result};
use crate::io::{Block, Framing, RawBatch, SplitId, SplitState, SplitUpdate, count_lines};

/// The split of records that the test feeds without naming a split.
pub const DEFAULT_SPLIT_NAME: &str = "input";

/// Pushes the records of one call to a source's port. It hides the record type, and is called again for a replay.
type PushRecordsFn = Rc<dyn Fn(&AnyOutputPort, Split) -> Result<()>>;

/// The effect of one call of the test on one source.
#[derive(Clone)]
pub struct InputEvent {
    pub source_name: String,
    pub action: InputAction,
}

#[derive(Clone)]
pub enum InputAction {
    /// Emits records. If `is_raw`, they are bytes that the source's format must decode.
    Feed {
        split_name: String,
        push_records: PushRecordsFn,
        is_raw: bool,
    },
    AdvanceWatermark(i64),
    EndSplit(String),
    EndSource,
}

impl InputAction {
    /// Creates the action that emits decoded `records` from the split `split_name`.
    pub fn from_records<T: Clone + 'static>(split_name: &str, records: Vec<T>) -> Self {
        let push_records = move |port: &AnyOutputPort, split| {
            let port = port.downcast::<T>().map_err(|expected_type| {
                let actual_type = type_name::<T>();
                Error::settings(format!(
                    "its records are `{expected_type}`, not `{actual_type}`; use `feed_lines` for undecoded lines"
                ))
            })?;
            for chunk in records.chunks(BATCH_RECORD_COUNT) {
                port.push(&mut Batch { records: chunk.to_vec(), timestamps: Vec::new(), split: Some(split) })?;
            }
            Ok(())
        };
        Self::Feed { split_name: split_name.to_owned(), push_records: Rc::new(push_records), is_raw: false }
    }
}

#[derive(Clone)]
struct TestSplit {
    name: String,
    is_finished: bool,
}

/// The read position of all sources.
#[derive(Clone, Default)]
struct ReadPosition {
    /// The splits of each source, by source name. A split's id is its index.
    splits: BTreeMap<String, Vec<TestSplit>>,
    finished_sources: BTreeSet<String>,
    unread_events: VecDeque<InputEvent>,
}

/// The file that the raw lines fed to one split would form.
#[derive(Default)]
struct VirtualFile {
    header: Vec<u8>,
    line_count: u64,
}

/// The input of all sources, with the current read position and that of the latest checkpoint.
#[derive(Default)]
pub struct TestInputs {
    current: ReadPosition,
    checkpointed: ReadPosition,
    /// By source name and split name.
    files: BTreeMap<(String, String), VirtualFile>,
}

impl TestInputs {
    pub fn add_event(&mut self, source_name: &str, action: InputAction) {
        let event = InputEvent { source_name: source_name.to_owned(), action };
        self.checkpointed.unread_events.push_back(event.clone());
        self.current.unread_events.push_back(event);
    }

    /// Adds `bytes` as the next lines of the file `split_name`. `framing` finds the file's header, if any.
    pub fn add_lines(&mut self, source_name: &str, split_name: &str, mut bytes: Vec<u8>, framing: &dyn Framing) {
        let file = self.files.entry((source_name.to_owned(), split_name.to_owned())).or_default();
        if file.line_count == 0 {
            let header_length = framing.header_length(&bytes).unwrap_or(bytes.len());
            file.header = bytes.drain(..header_length).collect();
            file.line_count = count_lines(&file.header);
        }
        let line = file.line_count + 1;
        file.line_count += count_lines(&bytes);
        let header = file.header.clone();
        let file_name = split_name.to_owned();
        let push_records = move |port: &AnyOutputPort, split| {
            let block =
                Block { file: file_name.clone(), offset: 0, line, header: header.clone(), bytes: bytes.clone() };
            let port = port.downcast().map_err(|_| Error::settings("the source has no format"))?;
            port.push(&mut Batch { records: vec![RawBatch::Block(block)], timestamps: Vec::new(), split: Some(split) })
        };
        let action =
            InputAction::Feed { split_name: split_name.to_owned(), push_records: Rc::new(push_records), is_raw: true };
        self.add_event(source_name, action);
    }

    /// Returns whether the test has ended the source, even if the job has not read that event yet.
    pub fn is_closed(&self, source_name: &str) -> bool {
        let ends_source =
            |event: &InputEvent| event.source_name == source_name && matches!(event.action, InputAction::EndSource);
        self.current.finished_sources.contains(source_name) || self.current.unread_events.iter().any(ends_source)
    }

    /// Takes the first unread event of a source whose name passes `is_readable`.
    ///
    /// Also returns the id of the event's split, or 0 if the event has no split.
    pub fn read_event(&mut self, is_readable: impl Fn(&str) -> bool) -> Option<(InputEvent, SplitId)> {
        let ReadPosition { splits, finished_sources, unread_events } = &mut self.current;
        let event_index = unread_events.iter().position(|event| is_readable(&event.source_name))?;
        let event = unread_events.remove(event_index)?;
        let splits = splits.entry(event.source_name.clone()).or_default();
        let mut split_index = 0;
        match &event.action {
            InputAction::Feed { split_name, .. } | InputAction::EndSplit(split_name) => {
                split_index = splits.iter().position(|split| split.name == *split_name).unwrap_or(splits.len());
                if split_index == splits.len() {
                    splits.push(TestSplit { name: split_name.clone(), is_finished: false });
                }
                splits[split_index].is_finished = matches!(event.action, InputAction::EndSplit(_));
            }
            InputAction::EndSource => {
                finished_sources.insert(event.source_name.clone());
            }
            InputAction::AdvanceWatermark(_) => {}
        }
        Some((event, split_index as SplitId))
    }

    /// Builds the report that a real reader of the source would send.
    ///
    /// If other sources wait for this one (`is_awaited`), it reports a backlog until the test first feeds it.
    pub fn build_report(&self, source_name: &str, is_awaited: bool) -> SourceReport {
        let mut split_updates = Vec::new();
        for (split_id, split) in (0..).zip(self.current.splits.get(source_name).into_iter().flatten()) {
            let state = if split.is_finished { SplitState::Finished } else { SplitState::CaughtUp };
            split_updates.push(SplitUpdate { split: split_id, name: split.name.clone(), state });
        }
        if split_updates.is_empty() && is_awaited {
            let name = DEFAULT_SPLIT_NAME.to_owned();
            split_updates.push(SplitUpdate { split: 0, name, state: SplitState::Backlog });
        }
        let is_finished = self.current.finished_sources.contains(source_name);
        SourceReport { is_finished, split_updates, ..SourceReport::default() }
    }

    /// Records the current position as that of the latest checkpoint.
    pub fn save_position(&mut self) {
        self.checkpointed = self.current.clone();
    }

    /// Returns to the position of the latest checkpoint.
    pub fn restore_position(&mut self) {
        self.current = self.checkpointed.clone();
    }

    /// Lets the next run read more input from the sources that have ended.
    pub fn reopen_sources(&mut self) {
        self.checkpointed.finished_sources.clear();
    }
}
