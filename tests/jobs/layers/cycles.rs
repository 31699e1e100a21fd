//! Finds import cycles among the children of each directory.

use std::collections::{BTreeMap, BTreeSet};

use super::imports::{Sources, find_imports};

/// An import between two children of one directory. A child is `name/` or `name.rs`, and `mod.rs` is one too.
pub struct SiblingImport {
    /// The path below `src/`: empty, or ending in `/`.
    pub directory: String,
    pub importer: String,
    pub imported: String,
    /// The two files, for messages.
    pub description: String,
}

/// Assigns each import of a crate to the deepest directory that holds both of its files.
pub fn find_sibling_imports(sources: &Sources) -> Vec<SiblingImport> {
    let mut imports = Vec::new();
    for (importing_file, imported_file) in find_imports(sources) {
        let mut directory = String::new();
        for (importer, imported) in importing_file.split_inclusive('/').zip(imported_file.split_inclusive('/')) {
            if importer != imported {
                let description = format!("{importing_file} imports {imported_file}");
                imports.push(SiblingImport {
                    directory,
                    importer: importer.to_owned(),
                    imported: imported.to_owned(),
                    description,
                });
                break;
            }
            directory.push_str(importer);
        }
    }
    imports
}

/// Returns a message for each import that is part of a cycle.
pub fn find_cycles(sources: &Sources) -> Vec<String> {
    let imports = find_sibling_imports(sources);
    let mut graph: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    for import in &imports {
        graph.entry((&import.directory, &import.importer)).or_default().insert(&import.imported);
    }
    let is_in_cycle = |import: &&SiblingImport| {
        let mut reachable = BTreeSet::new();
        let mut unvisited = vec![import.imported.as_str()];
        while let Some(child) = unvisited.pop() {
            if reachable.insert(child) {
                unvisited.extend(graph.get(&(&import.directory, child)).into_iter().flatten());
            }
        }
        reachable.contains(import.importer.as_str())
    };
    let describe = |import: &SiblingImport| format!("cycle in src/{}: {}", import.directory, import.description);
    imports.iter().filter(is_in_cycle).map(describe).collect()
}
