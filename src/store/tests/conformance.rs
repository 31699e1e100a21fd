//! The conformance suite for `Store`. `tests/servers` runs the same checks against S3, OBS and HDFS.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use checkpoint_core::{StorageLocation, StoreConfig};

use super::{ErrorKind, Store, open};

/// Defines a test for each check. `$fixture` evaluates to an empty fixture and a guard that must outlive the test.
macro_rules! conformance_tests {
    ($fixture:expr) => {
        conformance_tests!($fixture;
            treats_new_store_as_empty,
            replaces_file_and_reads_from_any_offset,
            separates_directories_with_common_prefix,
            preserves_special_characters_in_names,
            round_trips_large_file,
            writes_nothing_if_content_fails,
            resolves_empty_name_to_root,
            rename_replaces_existing_target,
            put_succeeds_during_concurrent_deletes,
            access_checks_leave_no_files,
            lists_names_after_any_name,
            matches_model_under_random_operations
        );
    };
    ($fixture:expr; $($check:ident),*) => {$(
        #[test]
        fn $check() {
            let (fixture, _guard) = $fixture;
            conformance::$check(&fixture);
        }
    )*};
}

/// The location of a store under test, and the configuration to access it.
pub struct StoreFixture {
    pub location: StorageLocation,
    pub config: StoreConfig,
}

impl StoreFixture {
    pub fn open_store(&self) -> Arc<dyn Store> {
        open(&self.location, &self.config).unwrap()
    }

    fn open_subdirectory(&self, name: &str) -> Arc<dyn Store> {
        open(&self.location.join(name), &self.config).unwrap()
    }
}

pub fn list_names(store: &dyn Store, directory: &str) -> Vec<String> {
    store.list(directory).unwrap().into_iter().map(|object| object.name).collect()
}

/// Returns pseudorandom bytes with a prime period, so that a comparison detects a chunk at the wrong offset.
pub fn generate_bytes(length: usize) -> Vec<u8> {
    let mut period = vec![0; 100_003];
    fastrand::Rng::with_seed(7).fill(&mut period);
    let mut bytes = period.repeat(length / period.len() + 1);
    bytes.truncate(length);
    bytes
}

fn read_from_offset(store: &dyn Store, name: &str, offset: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    store.open(name, offset).unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}

/// A reader that always fails.
pub struct FailingReader;

impl Read for FailingReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("simulated read error"))
    }
}

pub fn lists_names_after_any_name(fixture: &StoreFixture) {
    let store = fixture.open_store();
    assert_eq!(store.list_names_after("m", "").unwrap(), [""; 0]);
    for name in ["a", "m/1-a", "m/1-b", "m/2-a", "m2/3", "z"] {
        store.put(name, b"x").unwrap();
    }
    let list_after = |name| {
        let mut names = store.list_names_after("m", name).unwrap();
        names.sort();
        names
    };
    assert_eq!(list_after(""), ["m/1-a", "m/1-b", "m/2-a"]);
    assert_eq!(list_after("m/1-a"), ["m/1-b", "m/2-a"]);
    assert_eq!(list_after("m/1-c"), ["m/2-a"]);
    assert_eq!(list_after("m/2-a"), [""; 0]);
}

pub fn treats_new_store_as_empty(fixture: &StoreFixture) {
    let store = fixture.open_store();
    assert_eq!(store.list("").unwrap(), []);
    assert_eq!(store.head("a/b").unwrap(), None);
    let error = store.get("a/b").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(error.to_string().contains(&fixture.location.join("a/b").to_string()), "{error}");
    store.delete(&["a/b".into()]).unwrap();
    store.delete(&[]).unwrap();
    store.abort_incomplete_uploads("").unwrap();
}

pub fn replaces_file_and_reads_from_any_offset(fixture: &StoreFixture) {
    let store = fixture.open_store();
    for content in [&b"the first version"[..], b"", b"second"] {
        store.put("a/file", content).unwrap();
        let object = store.head("a/file").unwrap().unwrap();
        assert_eq!((object.name.as_str(), object.size), ("a/file", content.len() as u64));
        assert!(object.modified.elapsed().unwrap_or_default().as_secs() < 600);
        assert_eq!(store.list("").unwrap(), [object]);
        for offset in [0, 1, content.len(), content.len() + 1] {
            assert_eq!(read_from_offset(&*store, "a/file", offset as u64), content.get(offset..).unwrap_or_default());
        }
    }
}

pub fn separates_directories_with_common_prefix(fixture: &StoreFixture) {
    let store = fixture.open_store();
    let all_names = ["orders-old", "orders/.hidden", "orders/a-b", "orders/a/deep/er", "orders2/a"];
    for name in all_names.iter().rev() {
        store.put(name, b"x").unwrap();
    }
    assert_eq!(list_names(&*store, ""), all_names);
    assert_eq!(list_names(&*store, "orders"), all_names[1..4]);
    assert_eq!(list_names(&*store, "orders/"), all_names[1..4]);
    assert_eq!(list_names(&*fixture.open_subdirectory("orders"), "a"), ["a/deep/er"]);
    assert_eq!(store.list("orders-old").unwrap(), []);
    for name in ["orders", "orders/a", "order", "orders-old/a"] {
        assert_eq!(store.head(name).unwrap(), None);
        assert_eq!(store.get(name).unwrap_err().kind(), ErrorKind::NotFound, "{name}");
    }
    assert_eq!(store.put("../outside", b"x").unwrap_err().kind(), ErrorKind::Settings);
}

pub fn preserves_special_characters_in_names(fixture: &StoreFixture) {
    let store = fixture.open_subdirectory("应用 名+1");
    let all_names = [" spaced ", "100%25", "a&b<c>'d", "a+b=c@d#e", "day=1/[x]{y}~", "目录/文件 1"].map(String::from);
    for name in &all_names {
        store.put(name, name.as_bytes()).unwrap();
    }
    assert_eq!(list_names(&*store, ""), all_names);
    for name in &all_names {
        assert_eq!(store.get(name).unwrap(), name.as_bytes());
        assert_eq!(store.head(name).unwrap().unwrap().size, name.len() as u64);
    }
    store.delete(&all_names).unwrap();
    assert_eq!(store.list("").unwrap(), []);
}

pub fn round_trips_large_file(fixture: &StoreFixture) {
    let store = fixture.open_store();
    let content = generate_bytes((16 << 20) + 5);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &content).unwrap();
    store.put_file("large", file.path()).unwrap();
    drop(file);
    assert!(store.get("large").unwrap() == content);
    // Exactly one part or block, streamed from the same store.
    let offset = (8 << 20) + 5;
    store.put_from("copy", &mut store.open("large", offset as u64).unwrap()).unwrap();
    assert!(store.get("copy").unwrap() == content[offset..]);
}

pub fn writes_nothing_if_content_fails(fixture: &StoreFixture) {
    let store = fixture.open_store();
    store.put("existing", b"before").unwrap();
    for (name, length) in [("existing", 10), ("new", 9 << 20)] {
        let error = store.put_from(name, &mut generate_bytes(length).chain(FailingReader)).unwrap_err();
        assert!(error.to_string().contains("simulated read error"), "{error}");
    }
    assert_eq!(list_names(&*store, ""), ["existing"]);
    assert_eq!(store.get("existing").unwrap(), b"before");
}

pub fn resolves_empty_name_to_root(fixture: &StoreFixture) {
    fixture.open_store().put("words.txt", b"one,two").unwrap();
    let file = fixture.open_subdirectory("words.txt");
    let object = file.head("").unwrap().unwrap();
    assert_eq!((object.name.as_str(), object.size), ("", 7));
    assert_eq!(read_from_offset(&*file, "", 4), b"two");
    assert_eq!(file.display_url(""), fixture.location.join("words.txt").to_string());
    assert_eq!(file.list("").unwrap(), []);
    assert_eq!(fixture.open_store().head("").unwrap(), None);
}

pub fn rename_replaces_existing_target(fixture: &StoreFixture) {
    let store = fixture.open_store();
    store.put("from", b"new").unwrap();
    if !store.can_rename() {
        store.rename("from", "to").unwrap_err();
        assert_eq!(list_names(&*store, ""), ["from"]);
        return;
    }
    store.put("target", b"old").unwrap();
    store.rename("from", "new/directory/file").unwrap();
    store.rename("new/directory/file", "target").unwrap();
    assert_eq!(store.rename("from", "target").unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(list_names(&*store, ""), ["target"]);
    assert_eq!(store.get("target").unwrap(), b"new");
}

pub fn put_succeeds_during_concurrent_deletes(fixture: &StoreFixture) {
    let store = &*fixture.open_store();
    std::thread::scope(|scope| {
        for writer_index in 0..3 {
            scope.spawn(move || {
                let name = format!("shared/deep/{writer_index}");
                for _ in 0..15 {
                    store.put(&name, b"x").unwrap();
                    assert!(list_names(store, "").contains(&name));
                    store.delete(std::slice::from_ref(&name)).unwrap();
                }
            });
        }
    });
    assert_eq!(store.list("").unwrap(), []);
    // This would fail if the empty directory `shared` had not been deleted.
    store.put("shared", b"x").unwrap();
}

pub fn access_checks_leave_no_files(fixture: &StoreFixture) {
    let store = fixture.open_store();
    store.check_readable().unwrap();
    store.check_writable().unwrap();
    assert_eq!(store.list("").unwrap(), []);
    assert_eq!(store.request_count() > 0, fixture.location.is_remote());
}

pub fn matches_model_under_random_operations(fixture: &StoreFixture) {
    let store = fixture.open_store();
    let mut model = BTreeMap::new();
    let mut random = fastrand::Rng::with_seed(1);
    for step in 0..40_u8 {
        let name = format!("{}{}", ["", "a/", "a/b/", "a-b/"][random.usize(..4)], random.u8(..2));
        if random.u8(..3) == 0 {
            store.delete(std::slice::from_ref(&name)).unwrap();
            model.remove(&name);
        } else {
            store.put(&name, &[step]).unwrap();
            model.insert(name, vec![step]);
        }
        assert!(list_names(&*store, "").iter().eq(model.keys()), "after step {step}");
    }
    for (name, content) in &model {
        assert_eq!(&store.get(name).unwrap(), content);
    }
}
