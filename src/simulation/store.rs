//! An in-memory [`Store`] with fault injection, which reports every change to the oracle.

use std::io::{Cursor, Read};
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use super::faults;
use super::record::FILE_SINK_NAME;
use super::types::Files;
use super::world::{self, World};
use crate::checkpoint::ProtocolRule;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{ObjectMeta, Store};

/// A handle to one of the directories in the [`World`].
#[derive(Debug, Clone, Copy)]
pub enum SimulatedStore {
    Checkpoints,
    Output { can_rename: bool },
    Savepoint(usize),
}

impl SimulatedStore {
    fn get_files(self, world: &mut World) -> &mut Files {
        match self {
            Self::Checkpoints => &mut world.checkpoint_files,
            Self::Output { .. } => &mut world.output_files,
            Self::Savepoint(index) => &mut world.savepoints[index],
        }
    }

    /// Applies a write. Outside savepoints, a file name must never get two different contents.
    fn insert_file(self, world: &mut World, name: String, content: Arc<[u8]>) {
        match self.get_files(world).insert(name.clone(), Arc::clone(&content)) {
            Some(_) if matches!(self, Self::Savepoint(_)) => {}
            Some(previous) if previous != content => {
                world.oracle.report_failure(format!("{name} was overwritten with different content"))
            }
            Some(_) => {}
            None => match self {
                Self::Checkpoints => world.oracle.on_checkpoint_file_created(&name, &world.checkpoint_files),
                Self::Output { .. } if is_published_file(&name) => {
                    world.oracle.on_records_published(FILE_SINK_NAME, &content)
                }
                Self::Output { .. } => {}
                Self::Savepoint(index) => world.oracle.on_savepoint_file_created(&name, &world.savepoints[index]),
            },
        }
    }

    fn delete_batch(self, names: &[String]) -> Result<()> {
        let owned_names = names.to_vec();
        faults::send_write(format_args!("delete {names:?}"), move |world| {
            for name in owned_names {
                if self.get_files(world).remove(&name).is_some() && matches!(self, Self::Checkpoints) {
                    world.oracle.on_checkpoint_file_deleted(&name);
                }
            }
            Ok(())
        })
    }

    /// Sends one request for the files below `directory` whose names sort after `start_after`.
    fn list_page(self, directory: &str, start_after: &str) -> Result<Vec<ObjectMeta>> {
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        faults::send_read(format_args!("list {directory}/ after {start_after:?}"), |world| {
            let files =
                self.get_files(world).range::<str, _>((Bound::Excluded(start_after.max(&prefix)), Bound::Unbounded));
            Ok(files.take_while(|(name, _)| name.starts_with(&prefix)).map(to_object_meta).collect())
        })
    }

    /// Lists `directory` in one or two pages. As on a real store, the directory may change between the pages.
    fn list_paginated(self, directory: &str, start_after: &str) -> Result<Vec<ObjectMeta>> {
        let mut files = self.list_page(directory, start_after)?;
        if files.len() > 1 && fastrand::u8(..3) == 0 {
            files.truncate(fastrand::usize(1..files.len()));
            files.extend(self.list_page(directory, &files[files.len() - 1].name)?);
        }
        if ProtocolRule::FileCommitMarkerIsRead.is_disabled() {
            files.retain(|file| !file.name.ends_with(".marker"));
        }
        Ok(files)
    }
}

/// Returns whether `name` in the output directory is published output, and not a staged file or a commit marker.
pub fn is_published_file(name: &str) -> bool {
    !name.starts_with('_')
}

fn to_object_meta((name, content): (&String, &Arc<[u8]>)) -> ObjectMeta {
    ObjectMeta { name: name.clone(), size: content.len() as u64, modified: UNIX_EPOCH, identity: None }
}

fn not_found_error(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format_args!("{name} does not exist"))
}

impl Store for SimulatedStore {
    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let store = *self;
        let owned_name = name.to_owned();
        let content = Arc::from(bytes);
        if matches!(self, Self::Checkpoints) {
            world::with(|world| world.oracle.on_checkpoint_write_started(world.current_process_id, name));
        }
        faults::send_write(format_args!("put {}", self.display_url(name)), move |world| {
            store.insert_file(world, owned_name, content);
            Ok(())
        })
    }

    fn put_file(&self, _name: &str, _file: &Path) -> Result<()> {
        unreachable!("a simulated job has no working files");
    }

    fn put_from(&self, name: &str, content: &mut dyn Read) -> Result<()> {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes)?;
        self.put(name, &bytes)
    }

    fn open(&self, name: &str, offset: u64) -> Result<Box<dyn Read + Send>> {
        let read_file =
            |world: &mut World| self.get_files(world).get(name).cloned().ok_or_else(|| not_found_error(name));
        let mut content = Cursor::new(faults::send_read(format_args!("get {name}"), read_file)?);
        content.set_position(offset);
        Ok(Box::new(content))
    }

    fn head(&self, name: &str) -> Result<Option<ObjectMeta>> {
        faults::send_read(format_args!("head {name}"), |world| {
            Ok(self.get_files(world).get_key_value(name).map(to_object_meta))
        })
    }

    fn list(&self, directory: &str) -> Result<Vec<ObjectMeta>> {
        self.list_paginated(directory, "")
    }

    fn list_names_after(&self, directory: &str, start_after: &str) -> Result<Vec<String>> {
        Ok(self.list_paginated(directory, start_after)?.into_iter().map(|file| file.name).collect())
    }

    fn delete(&self, names: &[String]) -> Result<()> {
        // Separate requests let a fault interrupt the deletion.
        names.chunks(fastrand::usize(2..10)).try_for_each(|batch| self.delete_batch(batch))
    }

    fn can_rename(&self) -> bool {
        matches!(self, Self::Output { can_rename: true })
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let store = *self;
        let old_name = from.to_owned();
        let new_name = to.to_owned();
        faults::send_write(format_args!("rename {from} to {to}"), move |world| {
            let content = store.get_files(world).remove(&old_name).ok_or_else(|| not_found_error(&old_name))?;
            store.insert_file(world, new_name, content);
            Ok(())
        })
    }

    fn abort_incomplete_uploads(&self, _directory: &str) -> Result<()> {
        Ok(())
    }

    fn display_url(&self, name: &str) -> String {
        match self {
            Self::Savepoint(index) => format!("savepoint-{index}/{name}"),
            _ => name.to_owned(),
        }
    }
}
