//! Imports follow the order that `docs/architecture.md` lists, and form no cycle in any directory. Tests are exempt.

mod cycles;
mod imports;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use self::cycles::{find_cycles, find_sibling_imports};
use self::imports::Sources;
use crate::support::list_files;

/// Returns the line index of each path in the page's listing of `src/`. Each level is indented by two spaces.
fn parse_layers(page: &str) -> BTreeMap<String, usize> {
    let listing = page.lines().skip_while(|line| !line.starts_with("src/")).skip(1);
    let mut layers = BTreeMap::new();
    let mut parents: Vec<&str> = Vec::new();
    for (line_index, line) in listing.take_while(|line| line.starts_with(' ')).enumerate() {
        let names: Vec<&str> =
            line.split_whitespace().take_while(|name| name.ends_with('/') || name.ends_with(".rs")).collect();
        let Some(last_name) = names.last() else { continue };
        parents.truncate((line.len() - line.trim_start().len()) / 2 - 1);
        layers.extend(names.iter().map(|name| (parents.concat() + name, line_index)));
        parents.push(last_name);
    }
    layers
}

/// Returns a message for each import that points up the page's listing, and for each path that the listing lacks.
fn find_layer_violations(page: &str, sources: &Sources) -> Vec<String> {
    let layers = parse_layers(page);
    let lists_children = |directory: &str| layers.keys().any(|path| path.starts_with(directory) && path != directory);
    let mut violations = Vec::new();
    for import in find_sibling_imports(sources) {
        if !lists_children(&import.directory) || matches!(import.importer.as_str(), "lib.rs" | "mod.rs") {
            continue;
        }
        let get_layer = |child: &str| layers.get(&format!("{}{child}", import.directory));
        match get_layer(&import.importer).zip(get_layer(&import.imported)) {
            Some((importer_layer, imported_layer)) if importer_layer <= imported_layer => {}
            Some(_) => violations.push(format!("{}, which the page lists above it", import.description)),
            None => violations.push(format!("{}, and the page does not list both", import.description)),
        }
    }
    violations
}

fn read_sources(crate_directory: &str) -> Sources {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(crate_directory).join("src");
    let files = list_files(&directory).into_iter().filter(|file| file.ends_with(".rs"));
    files.map(|file| (file.clone(), fs::read_to_string(directory.join(file)).unwrap())).collect()
}

fn build_sources(files: &[(&str, &str)]) -> Sources {
    files.iter().map(|(file, code)| ((*file).to_owned(), (*code).to_owned())).collect()
}

#[test]
fn imports_follow_documented_layers() {
    let violations = find_layer_violations(include_str!("../../../docs/architecture.md"), &read_sources("."));
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
}

#[test]
fn imports_form_no_cycle_in_any_directory() {
    for crate_directory in [".", "checkpoint-core", "checkpoint-macros"] {
        let cycles = find_cycles(&read_sources(crate_directory));
        assert!(cycles.is_empty(), "in the crate at {crate_directory}:\n{}\n", cycles.join("\n"));
    }
}

#[test]
fn detects_upward_imports_in_all_path_forms() {
    let page = "src/  All\n  cli/  Commands\n  stream/  API\n    job.rs\n    plan.rs\n  store/  error.rs  Files\n";
    let count_violations = |file: &str, code: &str| {
        let sources = build_sources(&[
            ("lib.rs", "pub use stream::{Job, Stream}; pub mod prelude {}"),
            ("cli/mod.rs", ""),
            ("stream/mod.rs", "pub use job::{Job, Stream};"),
            ("stream/job.rs", ""),
            ("stream/plan.rs", ""),
            ("store/mod.rs", ""),
            ("error.rs", ""),
            (file, code),
        ]);
        find_layer_violations(page, &sources).len()
    };
    for code in [
        "use crate::stream::Job;",
        "use crate::{error::Error, stream::{self}};",
        "fn f() { let _ = crate::Job::new(); }",
        "use crate::prelude::*;",
        "use super::super::stream;",
        "mod inner { use super::super::super::Stream; }",
        "#[cfg(test)] mod tests; use crate::cli;",
    ] {
        assert_eq!(count_violations("store/local.rs", code), 1, "{code}");
    }
    assert_eq!(count_violations("stream/plan.rs", "use super::Job;"), 1);
    assert_eq!(count_violations("unlisted/mod.rs", "use crate::store;"), 1);
    let allowed = "/// [crate::cli]\nuse crate::store; use super::plan; #[cfg(test)] mod tests { use crate::cli; }";
    assert_eq!(count_violations("stream/job.rs", allowed), 0);
}

#[test]
fn detects_cycles_through_reexports_at_any_depth() {
    let count_cyclic_imports = |code: &str| {
        let sources = build_sources(&[
            ("lib.rs", ""),
            ("a/b/mod.rs", "pub use first::First as Renamed; pub struct Shared;"),
            ("a/b/first.rs", "use super::second::Second;"),
            ("a/b/second/mod.rs", "fn f() { super::third::g() }"),
            ("a/b/third.rs", code),
        ]);
        find_cycles(&sources).len()
    };
    assert_eq!(count_cyclic_imports("use std::{first::First, fmt};"), 0);
    assert_eq!(count_cyclic_imports("use super::second::Second;"), 2);
    assert_eq!(count_cyclic_imports("use crate::a::b::Renamed;"), 3);
    assert_eq!(count_cyclic_imports("use super::Shared;"), 4);
}
