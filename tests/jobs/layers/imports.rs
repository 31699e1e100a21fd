//! Finds the imports between the files of one crate.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The segments of a path, starting below the crate's root.
type ModulePath = Vec<String>;

/// The text of each file of a crate, by its path below `src/`.
pub type Sources = BTreeMap<String, String>;

/// The paths that the code of one file mentions, outside `#[cfg(test)]` items.
#[derive(Default)]
struct Module {
    file: String,
    paths: Vec<ModulePath>,
    /// The names that the file's `use` declarations bring into scope, with their targets.
    aliases: BTreeMap<String, ModulePath>,
}

/// Returns each pair of an importing file and the file that defines the imported item, following re-exports.
pub fn find_imports(sources: &Sources) -> BTreeSet<(String, String)> {
    let files: BTreeMap<ModulePath, &String> =
        sources.keys().map(|file| (get_module_path(file), file)).filter(|(path, _)| !is_test_module(path)).collect();
    let mut modules = BTreeMap::new();
    for (path, file) in &files {
        let mut parser = Parser { files: &files, module: Module { file: (*file).clone(), ..Module::default() } };
        parser.scan_code(&to_tokens(sources[*file].parse().unwrap()), path);
        modules.insert(path.clone(), parser.module);
    }
    let mut imports = BTreeSet::new();
    for module in modules.values() {
        for path in &module.paths {
            imports.insert((module.file.clone(), find_defining_file(&modules, path).to_owned()));
        }
    }
    imports.retain(|(importer, imported)| importer != imported);
    imports
}

fn get_module_path(file: &str) -> ModulePath {
    let segments = file.trim_end_matches(".rs").split('/');
    segments.filter(|segment| !matches!(*segment, "mod" | "lib")).map(str::to_owned).collect()
}

fn is_test_module(path: &ModulePath) -> bool {
    path.iter().any(|segment| segment == "tests")
}

fn find_defining_file<'a>(modules: &'a BTreeMap<ModulePath, Module>, path: &[String]) -> &'a str {
    let module_length = (0..=path.len()).rfind(|length| modules.contains_key(&path[..*length])).unwrap();
    let (module_path, item_path) = path.split_at(module_length);
    let module = &modules[module_path];
    match item_path.first().and_then(|name| module.aliases.get(name)) {
        Some(target) if !path.starts_with(target) => find_defining_file(modules, &[target, &item_path[1..]].concat()),
        _ => &module.file,
    }
}

struct Parser<'a> {
    files: &'a BTreeMap<ModulePath, &'a String>,
    module: Module,
}

impl Parser<'_> {
    /// Records the paths in `code`, which belongs to the module `scope`.
    fn scan_code(&mut self, mut code: &[TokenTree], scope: &ModulePath) {
        let mut is_in_use = false;
        while let [first, rest @ ..] = code {
            code = match (first, rest) {
                _ if is_test_attribute(first) => skip_item(rest),
                // `$crate::…` is an import of the code that calls the macro.
                _ if is_token(first, "$") => skip_path(rest),
                (TokenTree::Ident(keyword), [name, TokenTree::Group(body), rest @ ..]) if keyword == "mod" => {
                    // The aliases of an inline module are not the file's.
                    let aliases = std::mem::take(&mut self.module.aliases);
                    self.scan_code(&to_tokens(body.stream()), &[scope.as_slice(), &[name.to_string()]].concat());
                    self.module.aliases = aliases;
                    rest
                }
                // The path in `pub(in …)` is not an import.
                (TokenTree::Ident(keyword), [TokenTree::Group(_), rest @ ..]) if keyword == "pub" => rest,
                (TokenTree::Ident(keyword), _) if keyword == "use" => {
                    is_in_use = true;
                    rest
                }
                (TokenTree::Ident(name), _) if is_in_use || strip_separator(rest).is_some() => {
                    if self.starts_local_path(&name.to_string(), scope) {
                        self.scan_path(code, scope.clone(), is_in_use)
                    } else {
                        skip_path(code)
                    }
                }
                (TokenTree::Group(group), _) => {
                    self.scan_code(&to_tokens(group.stream()), scope);
                    rest
                }
                _ => {
                    is_in_use &= !is_token(first, ";");
                    rest
                }
            };
        }
    }

    fn starts_local_path(&self, name: &str, scope: &[String]) -> bool {
        matches!(name, "crate" | "super" | "self") || self.files.contains_key(&[scope, &[name.to_owned()]].concat())
    }

    /// Records the path or `use` tree that starts `code` and continues `path`. Returns the tokens after it.
    fn scan_path<'a>(&mut self, code: &'a [TokenTree], mut path: ModulePath, is_in_use: bool) -> &'a [TokenTree] {
        let [first, rest @ ..] = code else { return code };
        match first {
            TokenTree::Group(list) => {
                for tree in to_tokens(list.stream()).split(|token| is_token(token, ",")) {
                    self.scan_path(tree, path.clone(), is_in_use);
                }
                return rest;
            }
            _ if is_token(first, "crate") => path.clear(),
            _ if is_token(first, "super") => _ = path.pop(),
            _ if is_token(first, "self") => {}
            _ => path.push(first.to_string()),
        }
        if let Some(rest) = strip_separator(rest) {
            return self.scan_path(rest, path, is_in_use);
        }
        if is_in_use {
            let alias = match rest {
                [keyword, alias, ..] if is_token(keyword, "as") => alias.to_string(),
                _ => path.last().cloned().unwrap_or_default(),
            };
            self.module.aliases.insert(alias, path.clone());
        }
        self.module.paths.push(path);
        rest
    }
}

fn to_tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is_token(token: &TokenTree, expected: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == expected
}

fn is_test_attribute(token: &TokenTree) -> bool {
    let TokenTree::Group(group) = token else { return false };
    group.delimiter() == Delimiter::Bracket && {
        let attribute = group.stream().to_string().replace(' ', "");
        attribute == "cfg(test)" || attribute.starts_with("cfg(all(test,")
    }
}

/// Returns the tokens after `::`, if `code` starts with it.
fn strip_separator(code: &[TokenTree]) -> Option<&[TokenTree]> {
    match code {
        [first, second, rest @ ..] if is_token(first, ":") && is_token(second, ":") => Some(rest),
        _ => None,
    }
}

/// Returns the tokens after the path that starts `code`.
fn skip_path(code: &[TokenTree]) -> &[TokenTree] {
    let rest = code.get(1..).unwrap_or_default();
    strip_separator(rest).map_or(rest, skip_path)
}

/// Returns the tokens after the item that starts `code`.
fn skip_item(code: &[TokenTree]) -> &[TokenTree] {
    let is_body = |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    let end = code.iter().position(|token| is_token(token, ";") || is_body(token));
    &code[end.map_or(0, |index| index + 1)..]
}
