//! Tests of the local store.

#[macro_use]
mod conformance;

use std::fs;
use std::io::Read;

use checkpoint_core::StorageLocation;
use conformance::{StoreFixture, list_names};
use tempfile::{TempDir, tempdir};

use super::{LocalStore, Store, open};
use crate::ErrorKind;

fn create_fixture() -> (StoreFixture, TempDir) {
    let directory = tempdir().unwrap();
    (
        StoreFixture { location: StorageLocation::Local(directory.path().join("not/yet")), config: Default::default() },
        directory,
    )
}

conformance_tests!(create_fixture());

#[test]
fn creates_root_only_on_write_and_never_removes_it() {
    let (fixture, directory) = create_fixture();
    conformance::treats_new_store_as_empty(&fixture);
    fixture.open_store().check_readable().unwrap();
    fixture.open_store().rename("a", "b").unwrap_err();
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
    fixture.open_store().put("a/b", b"x").unwrap();
    fixture.open_store().delete(&["a/b".into()]).unwrap();
    assert_eq!(fs::read_dir(directory.path().join("not/yet")).unwrap().count(), 0);
}

#[test]
fn hides_and_aborts_interrupted_write() {
    struct PanickingReader;
    impl Read for PanickingReader {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            panic!("simulated crash")
        }
    }
    let directory = tempdir().unwrap();
    let store = LocalStore::new(directory.path());
    store.put(".user.tmp", b"x").unwrap();
    std::panic::catch_unwind(|| store.put_from("a/file", &mut PanickingReader)).unwrap_err();
    let temporary_file = fs::read_dir(directory.path().join("a")).unwrap().next().unwrap().unwrap();
    assert!(temporary_file.file_name().to_str().unwrap().starts_with('.'));
    assert_eq!(list_names(&store, ""), [".user.tmp"]);
    store.abort_incomplete_uploads("").unwrap();
    assert!(!directory.path().join("a").exists());
    assert_eq!(list_names(&store, ""), [".user.tmp"]);
}

#[cfg(not(feature = "hdfs"))]
#[test]
fn open_names_missing_feature() {
    let error = open(&"hdfs://127.0.0.1:1/jobs".parse().unwrap(), &Default::default()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Settings);
    assert!(error.to_string().contains("`hdfs` feature"), "{error}");
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{MetadataExt, symlink};

    use super::*;

    #[test]
    fn list_follows_symbolic_links_except_cycles() {
        let directory = tempdir().unwrap();
        let to_path = |name: &str| directory.path().join(name);
        LocalStore::new(directory.path()).put("elsewhere/file", b"x").unwrap();
        fs::create_dir(to_path("root")).unwrap();
        symlink(to_path("elsewhere"), to_path("root/directory")).unwrap();
        symlink(to_path("elsewhere/file"), to_path("root/link")).unwrap();
        symlink(to_path("root"), to_path("elsewhere/back")).unwrap();
        symlink("..", to_path("root/up")).unwrap();
        symlink("nowhere", to_path("root/dangling")).unwrap();
        assert_eq!(list_names(&LocalStore::new(to_path("root")), ""), ["directory/file", "link"]);
    }

    #[test]
    fn list_reports_non_utf8_name() {
        let directory = tempdir().unwrap();
        fs::write(directory.path().join(OsStr::from_bytes(b"caf\xE9")), "").unwrap();
        let error = LocalStore::new(directory.path()).list("").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input);
        assert!(error.to_string().contains(r#"caf\xE9" is not UTF-8"#), "{error}");
    }

    #[test]
    fn keeps_identity_across_rename() {
        let directory = tempdir().unwrap();
        let store = LocalStore::new(directory.path());
        let get_identity = |name| store.head(name).unwrap().unwrap().identity;
        store.put("log", b"x").unwrap();
        let first_identity = get_identity("log");
        assert_eq!(first_identity.is_some(), fs::metadata(directory.path().join("log")).unwrap().created().is_ok());
        store.rename("log", "log.1").unwrap();
        store.put("log", b"x").unwrap();
        assert_eq!(get_identity("log.1"), first_identity);
        assert!(first_identity.is_none() || get_identity("log") != first_identity);
    }

    #[test]
    fn put_file_links_regular_file_and_copies_symbolic_link() {
        let directory = tempdir().unwrap();
        let to_path = |name: &str| directory.path().join(name);
        let store = LocalStore::new(to_path("store"));
        fs::write(to_path("source"), "content").unwrap();
        symlink("source", to_path("alias")).unwrap();
        store.put_file("linked", &to_path("source")).unwrap();
        store.put_file("linked", &to_path("source")).unwrap();
        store.put_file("copied", &to_path("alias")).unwrap();
        assert_eq!(fs::metadata(to_path("source")).unwrap().nlink(), 2);
        fs::remove_file(to_path("source")).unwrap();
        assert_eq!([store.get("linked").unwrap(), store.get("copied").unwrap()], [b"content"; 2]);
    }
}
