//! Finds and reads the files that the `profiles` argument names.

use std::path::{Path, PathBuf};

use checkpoint_core::__private::read_settings_file;
use checkpoint_core::BadValue;
use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use crate::arguments::{Argument, ArgumentSyntax, parse_arguments, reject_duplicates};
use crate::errors::Errors;
use crate::literals::LiteralArgument;

/// A profile file that was read during macro expansion.
pub(super) struct ProfileFile {
    /// The only profile in the file, or `None` if the file has a table for each profile.
    pub(super) profile: Option<String>,
    /// The path as written in the attribute.
    pub(super) name: String,
    /// The source tokens of `name`, for the span of errors.
    pub(super) tokens: TokenStream,
    /// The canonical path.
    pub(super) path: PathBuf,
    pub(super) content: String,
}

/// Reads the files of `profiles = "file"` or `profiles(profile = "file", ..)`.
pub(super) fn read_profile_files(argument: &Argument, errors: &mut Errors) -> Vec<ProfileFile> {
    let ArgumentSyntax::List(tokens) = &argument.syntax else {
        return read_profile_file(None, argument, errors).into_iter().collect();
    };
    reject_duplicates(parse_arguments(tokens.clone(), errors), errors)
        .iter()
        .filter_map(|argument| read_profile_file(Some(argument.key.clone()), argument, errors))
        .collect()
}

fn read_profile_file(profile: Option<String>, argument: &Argument, errors: &mut Errors) -> Option<ProfileFile> {
    let LiteralArgument { value: name, tokens } = argument.parse_literal(errors)?;
    // `Span::unwrap` converts to the compiler's span type, which is always possible during macro expansion.
    let source_path = tokens.span().unwrap().local_file();
    let result = resolve_path(&name, source_path.as_deref()).and_then(|path| Ok((read_settings_file(&path)?, path)));
    match result {
        Ok((content, path)) => Some(ProfileFile { profile, name, tokens, path, content }),
        Err(error) => {
            errors.add_error(&tokens, &error);
            None
        }
    }
}

/// Resolves `name` relative to the source file, as `include_str!` does, and relative to `Cargo.toml`. Exactly one file
/// must match.
fn resolve_path(name: &str, source_path: Option<&Path>) -> Result<PathBuf, BadValue> {
    let manifest_directory = std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from);
    let directories = [source_path.and_then(Path::parent), manifest_directory.as_deref()];
    let mut existing_paths: Vec<PathBuf> =
        directories.into_iter().flatten().filter_map(|directory| directory.join(name).canonicalize().ok()).collect();
    existing_paths.dedup();
    match existing_paths.as_slice() {
        [path] => Ok(path.clone()),
        [] => Err(BadValue::new(format_args!("cannot find the profile file `{name}`"))
            .help("the path must be relative to this source file or to `Cargo.toml`")),
        _ => Err(BadValue::new(format_args!("`{name}` exists relative to both this source file and `Cargo.toml`"))
            .help("remove or rename one of the two files")),
    }
}
