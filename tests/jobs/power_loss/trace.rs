//! Parses the output of `strace -f -y`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Selects the system calls that modify or sync files. A `?` marks a call that some architectures lack.
pub const SYSCALL_FILTER: &str = "trace=openat,?mkdir,mkdirat,?rename,?renameat,renameat2,?link,linkat,\
                                  ?unlink,unlinkat,?rmdir,write,writev,pwrite64,pwritev,\
                                  copy_file_range,sendfile,ftruncate,fsync,fdatasync";

#[derive(Debug, Clone)]
pub enum FileOperation {
    Create(PathBuf),
    Write(PathBuf, String),
    Sync(PathBuf),
    Link(PathBuf, PathBuf),
    Rename(PathBuf, PathBuf),
    Delete(PathBuf),
}

/// A successful system call. Calls of other threads may appear in the trace between `start_line` and `end_line`.
#[derive(Debug, Clone)]
pub struct Syscall {
    pub start_line: usize,
    pub end_line: usize,
    pub operation: FileOperation,
}

/// Parses the system calls in `trace`, and resolves their relative paths against `current_directory`.
pub fn parse_trace(trace: &str, current_directory: &Path) -> Vec<Syscall> {
    let mut syscalls = Vec::new();
    let mut unfinished_by_thread = HashMap::new();
    for (line_index, line) in trace.lines().enumerate() {
        let (thread_id, entry) = line.split_once(' ').unwrap();
        let entry = entry.trim_start();
        if let Some(prefix) = entry.strip_suffix(" <unfinished ...>") {
            unfinished_by_thread.insert(thread_id, (line_index, prefix));
            continue;
        }
        let (start_line, entry) = match entry.strip_prefix("<... ").and_then(|rest| rest.split_once(" resumed>")) {
            Some((_, suffix)) => {
                let (start_line, prefix) = unfinished_by_thread.remove(thread_id).unwrap();
                (start_line, format!("{prefix}{suffix}"))
            }
            None => (line_index, entry.to_owned()),
        };
        if let Some(operation) = parse_operation(&entry, current_directory) {
            syscalls.push(Syscall { start_line, end_line: line_index, operation });
        }
    }
    syscalls
}

/// Parses a complete trace entry. Returns `None` if the call failed or modifies no file.
fn parse_operation(entry: &str, current_directory: &Path) -> Option<FileOperation> {
    let (call, _) = entry.rsplit_once(" = ").filter(|(_, result)| !result.starts_with(['-', '?']))?;
    let (name, arguments) = call.split_once('(')?;
    let (descriptors, strings) = parse_arguments(arguments);
    // A path argument is relative to the directory descriptor that precedes it, if there is one.
    let resolve_path =
        |index: usize| descriptors.get(index).map_or(current_directory, PathBuf::as_path).join(&strings[index]);
    Some(match name {
        "openat" if !arguments.contains("O_CREAT") => return None,
        "openat" | "mkdir" | "mkdirat" => FileOperation::Create(resolve_path(0)),
        "rename" | "renameat" | "renameat2" => FileOperation::Rename(resolve_path(0), resolve_path(1)),
        "link" | "linkat" => FileOperation::Link(resolve_path(0), resolve_path(1)),
        "unlink" | "unlinkat" | "rmdir" => FileOperation::Delete(resolve_path(0)),
        "fsync" | "fdatasync" => FileOperation::Sync(descriptors[0].clone()),
        "copy_file_range" => FileOperation::Write(descriptors[1].clone(), String::new()),
        _ => FileOperation::Write(descriptors.first()?.clone(), strings.concat()),
    })
}

/// Extracts the paths of the file descriptors and the string literals from `arguments`.
fn parse_arguments(arguments: &str) -> (Vec<PathBuf>, Vec<String>) {
    let mut descriptors = Vec::new();
    let mut strings = Vec::new();
    let mut characters = arguments.chars();
    while let Some(delimiter) = characters.next() {
        if delimiter == '<' {
            descriptors.push(characters.by_ref().take_while(|character| *character != '>').collect::<String>().into());
        } else if delimiter == '"' {
            let read_character = || match characters.next()? {
                '"' => None,
                '\\' => characters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped }),
                unescaped => Some(unescaped),
            };
            strings.push(std::iter::from_fn(read_character).collect());
        }
    }
    (descriptors, strings)
}
