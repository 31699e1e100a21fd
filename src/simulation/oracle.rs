//! Checks the invariants of the protocol. The oracle observes every change to the stores and to the topic.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{KEY_COUNT, Record};
use super::types::{Files, ProcessId};
use crate::checkpoint::{CheckpointId, CheckpointTrigger, Manifest, RunId, layout};

/// The oracle's record of a manifest that has been written to the store.
struct ManifestSummary {
    /// The files of the checkpoint, including the manifest itself.
    file_names: Vec<String>,
    retained_ids: Vec<CheckpointId>,
    next_record: Record,
    /// Whether the epoch marker of a newer run existed when the manifest was written.
    was_fenced: bool,
}

/// The period from a job's first start, a `reset` or a `restore` until the next `reset` or `restore`.
#[derive(Default)]
struct Generation {
    first_number: u8,
    /// The numbers below this one are in a committed checkpoint.
    committed_end: u8,
    /// The last published number, by sink name and key.
    last_published: BTreeMap<(&'static str, u8), u8>,
    /// Set if its checkpoints were corrupted and then abandoned, so that its output may be lost or duplicated.
    is_abandoned: bool,
}

impl Generation {
    /// Returns the next number with `key` that the sink must publish.
    fn find_expected_number(&self, sink_name: &str, key: u8) -> u32 {
        let last_number =
            self.last_published.iter().find(|(entry, _)| **entry == (sink_name, key)).map(|(_, number)| *number);
        let start = last_number.map_or(u32::from(self.first_number), |number| u32::from(number) + 1);
        (start..).find(|number| number % u32::from(KEY_COUNT) == u32::from(key)).unwrap()
    }
}

#[derive(Default)]
pub struct Oracle {
    /// The first violated invariant.
    failure: Option<String>,
    /// The process that wrote each run's epoch marker.
    epoch_marker_writers: BTreeMap<RunId, ProcessId>,
    /// The runs whose epoch markers are in the store, in the order in which the markers appeared.
    epoch_markers: Vec<RunId>,
    manifests: BTreeMap<CheckpointId, ManifestSummary>,
    latest_manifest_id: Option<CheckpointId>,
    /// The files of the latest manifest and of the checkpoints that it retains.
    required_files: BTreeSet<String>,
    /// The checkpoints that have had a commit marker, except those whose marker was missing after a corruption.
    committed_ids: BTreeSet<CheckpointId>,
    /// All checkpoints that have had a commit marker.
    ever_committed_ids: BTreeSet<CheckpointId>,
    generations: Vec<Generation>,
    /// The number of generations at the latest corruption of the checkpoint directory.
    corrupted_generation_count: usize,
}

impl Oracle {
    pub fn new() -> Self {
        Self { generations: vec![Generation::default()], ..Self::default() }
    }

    /// Records a violated invariant. Only the first is kept.
    pub fn report_failure(&mut self, message: String) {
        self.failure.get_or_insert(message);
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn take_failure(&mut self) -> Option<String> {
        self.failure.take()
    }

    /// Returns whether the schedule has corrupted the checkpoint directory.
    pub fn has_corruption(&self) -> bool {
        self.corrupted_generation_count > 0
    }

    pub fn latest_committed_id(&self) -> Option<CheckpointId> {
        self.committed_ids.last().copied()
    }

    /// Called before `process_id` sends a write of the file `name` in the checkpoint directory.
    pub fn on_checkpoint_write_started(&mut self, process_id: ProcessId, name: &str) {
        if let Some(run_id) = layout::parse_epoch_marker_path(name) {
            self.epoch_marker_writers.insert(run_id, process_id);
        }
    }

    /// Called after `name` is added to the checkpoint directory, which now contains `files`.
    pub fn on_checkpoint_file_created(&mut self, name: &str, files: &Files) {
        if let Some(run_id) = layout::parse_epoch_marker_path(name) {
            self.epoch_markers.push(run_id);
        } else if let Some(id) = layout::parse_commit_marker_path(name) {
            let ManifestSummary { next_record, was_fenced, .. } = self.manifests[&id];
            if was_fenced {
                self.report_failure(format!("checkpoint {id} was committed although its run was fenced"));
            }
            let generation = &mut self.generations[usize::from(next_record.generation)];
            generation.committed_end = generation.committed_end.max(next_record.number);
            self.committed_ids.insert(id);
            self.ever_committed_ids.insert(id);
        } else if layout::parse_manifest_path(name).is_some() {
            self.add_manifest(&Manifest::decode(&files[name], name).unwrap(), files);
        }
    }

    fn add_manifest(&mut self, manifest: &Manifest, files: &Files) {
        let id = manifest.id;
        let mut next_record = Record::from_source_position(manifest);
        if matches!(manifest.trigger, CheckpointTrigger::Reset | CheckpointTrigger::Restore) {
            for generation in &mut self.generations[..self.corrupted_generation_count] {
                generation.is_abandoned = true;
            }
            next_record.generation = self.generations.len() as u8;
            self.generations.push(Generation { first_number: next_record.number, ..Generation::default() });
        }
        let file_names = manifest.files().map(|file| file.name.clone()).chain([layout::manifest_path(id)]).collect();
        let retained_ids = manifest.retained.iter().map(|retained| retained.id).collect();
        let was_fenced = self.epoch_markers.iter().any(|run_id| *run_id > id.run);
        self.manifests.insert(id, ManifestSummary { file_names, retained_ids, next_record, was_fenced });

        if self.latest_manifest_id < Some(id) {
            // After a corruption, a manifest may retain checkpoints whose files are gone, so only its own are required.
            let required_ids = if self.has_corruption() { &[id][..] } else { &self.manifests[&id].retained_ids };
            let summaries = required_ids.iter().filter_map(|required_id| self.manifests.get(required_id));
            self.required_files = summaries.flat_map(|summary| summary.file_names.iter().cloned()).collect();
            self.latest_manifest_id = Some(id);
            if let Some(name) = self.required_files.iter().find(|name| !files.contains_key(*name)) {
                self.report_failure(format!("{name} is missing from the latest checkpoint, {id}, or a retained one"));
            }
        }
    }

    /// Called after `name` is deleted from the checkpoint directory.
    pub fn on_checkpoint_file_deleted(&mut self, name: &str) {
        if self.required_files.contains(name) {
            self.report_failure(format!("{name} was deleted, but the latest checkpoint or a retained one needs it"));
        }
    }

    /// Called after the schedule corrupts the checkpoint directory, which now contains `files`. No job is running.
    pub fn on_corruption(&mut self, files: &Files) {
        self.corrupted_generation_count = self.generations.len();
        for generation in &mut self.generations {
            generation.committed_end = 0;
        }
        self.committed_ids = files.keys().filter_map(|name| layout::parse_commit_marker_path(name)).collect();
        self.epoch_markers.retain(|run_id| files.contains_key(&layout::epoch_marker_path(*run_id)));
        self.latest_manifest_id = files.keys().filter_map(|name| layout::parse_manifest_path(name)).max();
        self.required_files.clear();
    }

    /// Returns the first record that a run reads after it has `restored` a checkpoint, or none.
    pub fn get_first_record(&self, restored: Option<&Manifest>) -> Record {
        restored.map_or_else(Record::default, |manifest| self.manifests[&manifest.id].next_record)
    }

    /// Called after an attempt has committed the checkpoint `restored_id` as its checkpoint `initial_id`.
    pub fn on_attempt_started(&mut self, initial_id: CheckpointId, restored_id: Option<CheckpointId>) {
        if let Some(&committed_id) = self.committed_ids.range(..initial_id).next_back()
            && Some(committed_id) > restored_id
        {
            self.report_failure(format!("a run started from before the committed checkpoint {committed_id}"));
        }
    }

    /// Called when `encoded_records` become visible in a sink. Each record must be the next one of its key.
    pub fn on_records_published(&mut self, sink_name: &'static str, encoded_records: &[u8]) {
        for record in Record::decode_all(encoded_records) {
            let generation = &mut self.generations[usize::from(record.generation)];
            let expected_number = generation.find_expected_number(sink_name, record.key());
            generation.last_published.insert((sink_name, record.key()), record.number);
            let number = u32::from(record.number);
            if number != expected_number && !generation.is_abandoned {
                let violation = if number < expected_number { "twice" } else { "before an earlier record" };
                self.report_failure(format!("the sink `{sink_name}` published {record:?} {violation}"));
            }
        }
    }

    /// Checks, after a run has finished, that the sink has published every committed record.
    pub fn check_output_is_complete(&mut self, sink_name: &str) {
        for (generation_index, generation) in self.generations.iter().enumerate() {
            if generation.is_abandoned {
                continue;
            }
            let lost_number = (0..KEY_COUNT)
                .map(|key| generation.find_expected_number(sink_name, key))
                .find(|number| *number < u32::from(generation.committed_end));
            if let Some(number) = lost_number {
                self.report_failure(format!(
                    "the sink `{sink_name}` lost the number {number} of generation {generation_index}"
                ));
                return;
            }
        }
    }

    /// Called after `name` is added to a savepoint's directory, which now contains `files`.
    pub fn on_savepoint_file_created(&mut self, name: &str, files: &Files) {
        if name == layout::MANIFEST_FILE_NAME {
            let manifest = Manifest::decode(&files[name], name).unwrap();
            if let Some(file) = manifest.files().find(|file| !files.contains_key(&file.name)) {
                self.report_failure(format!("{} is missing from a savepoint", file.name));
            } else if !self.ever_committed_ids.contains(&manifest.id) {
                self.report_failure(format!("a savepoint holds checkpoint {}, which was not committed", manifest.id));
            }
        }
    }

    /// Returns the processes whose epoch markers are in the store.
    pub fn list_epoch_marker_writers(&self) -> BTreeSet<ProcessId> {
        self.epoch_markers.iter().map(|run_id| self.epoch_marker_writers[run_id]).collect()
    }

    /// Returns whether a newer process has written a higher epoch marker than `process_id` has.
    ///
    /// `older_processes` already had markers when `process_id` started, so they must not fence it.
    pub fn is_fenced(&self, process_id: ProcessId, older_processes: &BTreeSet<ProcessId>) -> bool {
        let Some((run_id, _)) = self.epoch_marker_writers.iter().find(|(_, writer)| **writer == process_id) else {
            return false;
        };
        let is_newer_process = |writer| writer != process_id && !older_processes.contains(&writer);
        self.epoch_markers.iter().any(|other| other > run_id && is_newer_process(self.epoch_marker_writers[other]))
    }
}
