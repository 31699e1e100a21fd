//! Fuzz tests for manifests and state files.
//!
//! Each file is mutated in two ways: with its original checksum, which must detect the corruption, and with a
//! recomputed checksum, so that the mutated bytes reach the decoder.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::sync::{Arc, LazyLock};

use checkpoint_core::JobSettings;
use serde::{Deserialize, Serialize};

use super::runner::{check_checksummed_parser, check_parser};
use crate::checkpoint::{FORMAT_VERSION, FileRef, KeyGroupState, Manifest, Schema, StateFileFormat};
use crate::error::Result;
use crate::state::{
    Conversion, Conversions, StateDump, TracedSchema, ValueLayout, decode_key_as_json, decode_value_as_json,
    find_key_differences, find_value_differences,
};
use crate::store::{LocalStore, Store};
use crate::{ErrorKind, Text};

#[derive(Serialize, Deserialize)]
enum Tree {
    Leaf(Option<f64>, Text),
    Branch { parts: Vec<Tree>, weights: BTreeMap<(u8, i64), char> },
}

fn build_tree() -> Tree {
    let parts = vec![Tree::Leaf(Some(0.5), "订单".into()), Tree::Leaf(None, "longer than is kept inline".into())];
    Tree::Branch { parts, weights: [((1, -70_000), 'é')].into() }
}

fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(name)).unwrap()
}

fn read_manifest_fixtures() -> [Vec<u8>; 2] {
    ["fs-savepoint/_metadata", "rocksdb-savepoint/_metadata"].map(read_fixture)
}

/// Decodes a manifest, and asserts that any error is a checkpoint error.
fn decode_manifest(bytes: &[u8]) -> Option<Manifest> {
    match Manifest::decode(bytes, "m") {
        Ok(manifest) => Some(manifest),
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Checkpoint);
            None
        }
    }
}

#[test]
fn detects_corrupt_manifest() {
    check_checksummed_parser(&read_manifest_fixtures(), |bytes| {
        decode_manifest(bytes).map(|manifest| manifest.encode().unwrap())
    });
}

#[test]
fn decodes_mutated_manifest_with_valid_checksum() {
    let bodies = read_manifest_fixtures().map(|bytes| serde_json::to_vec(&decode_manifest(&bytes).unwrap()).unwrap());
    check_parser(&bodies, |body| {
        let header = format!("stream-job checkpoint {FORMAT_VERSION} {:08x}\n", crc32fast::hash(body));
        let Some(manifest) = decode_manifest(&[header.as_bytes(), body].concat()) else { return false };
        // No file name may lead out of the checkpoint directory.
        let is_normal = |component| matches!(component, Component::Normal(_));
        assert!(manifest.files().all(|file| Path::new(&file.name).components().all(is_normal)));
        let encoded = manifest.encode().unwrap();
        assert!(decode_manifest(&encoded).unwrap().encode().unwrap() == encoded);
        true
    });
}

#[test]
fn compares_mutated_schemas() {
    let current_schema = TracedSchema::of::<(Tree, Vec<Tree>)>().schema;
    check_parser(&[serde_json::to_vec(&current_schema).unwrap()], |bytes| {
        let Ok(stored_schema) = serde_json::from_slice::<Schema>(bytes) else { return false };
        find_key_differences(&stored_schema, &current_schema).is_empty()
            & find_value_differences(&stored_schema, &current_schema).is_empty()
    });
}

#[test]
fn decodes_mutated_state_keys() {
    let key = ("订单", -7i64, vec![Some(300u16), None], 2u64);
    check_parser(&[postcard::to_vec(&key).unwrap()], |bytes| {
        decode_key_as_json::<(Text, i64, Vec<Option<u16>>)>(bytes).is_ok()
    });
}

#[test]
fn decodes_mutated_state_values() {
    let conversion = Conversion::new_lossless("trees", &ValueLayout::of::<Tree>().nested_in(&["items", "*"]));
    let conversions = Conversions([(0, Some(conversion))].into());
    let sample = rmp_serde::to_vec_named(&BTreeMap::from([("items", [build_tree(), build_tree()])])).unwrap();
    let decode_value =
        move |bytes: &[u8]| decode_value_as_json(bytes).is_ok() & conversions.apply(0, bytes, &mut Vec::new()).is_ok();
    // The nesting limit assumes the stack size of a worker thread.
    let thread_builder = std::thread::Builder::new()
        .name("decodes_mutated_state_values".into())
        .stack_size(crate::runtime::THREAD_STACK_BYTES);
    let fuzz_thread = thread_builder.spawn(move || {
        assert!(!decode_value(&[&b"\x81\xa5items"[..], &[0x91; 5000]].concat()));
        check_parser(&[sample], decode_value);
    });
    fuzz_thread.unwrap().join().unwrap();
}

/// Returns the sorted runs and the manifest of the `fs` savepoint fixture.
fn read_sorted_run_fixtures() -> (Vec<Vec<u8>>, Manifest) {
    let manifest = decode_manifest(&read_fixture("fs-savepoint/_metadata")).unwrap();
    let files = manifest.key_group_states.iter().flat_map(|state| &state.files);
    (files.map(|file| read_fixture(&format!("fs-savepoint/{}", file.name))).collect(), manifest)
}

/// Reads the entries of a checkpoint with one sorted run.
///
/// The file contains `actual`, and the manifest has the size and checksum of `original`.
fn read_entries(directory: &Path, manifest: &mut Manifest, original: &[u8], actual: &[u8]) -> Result<Vec<Vec<u8>>> {
    let file =
        FileRef { name: "1-state0_run".into(), size: original.len() as u64, checksum: crc32fast::hash(original) };
    std::fs::write(directory.join(&file.name), actual).unwrap();
    manifest.key_group_states =
        vec![KeyGroupState { key_groups: 0..1 << 16, format: StateFileFormat::SortedRuns, files: vec![file] }];
    static SETTINGS: LazyLock<JobSettings> = LazyLock::new(|| JobSettings::for_test("job", ""));
    let store: Arc<dyn Store> = Arc::new(LocalStore::new(directory));
    let mut entries = Vec::new();
    StateDump::fetch(&SETTINGS.checkpoints, &store, manifest)?.for_each_entry(|state_id, key, value| {
        entries.push([&state_id.to_be_bytes(), key, value].concat());
        Ok(())
    })?;
    Ok(entries)
}

#[test]
fn detects_corrupt_sorted_run() {
    let directory = tempfile::tempdir().unwrap();
    let (sorted_runs, mut manifest) = read_sorted_run_fixtures();
    check_checksummed_parser(&sorted_runs[..1], |bytes| {
        read_entries(directory.path(), &mut manifest, &sorted_runs[0], bytes).ok()
    });
}

#[test]
fn reads_mutated_sorted_run_with_valid_checksum() {
    let directory = tempfile::tempdir().unwrap();
    let (sorted_runs, mut manifest) = read_sorted_run_fixtures();
    check_parser(&sorted_runs, |bytes| read_entries(directory.path(), &mut manifest, bytes, bytes).is_ok());
}
