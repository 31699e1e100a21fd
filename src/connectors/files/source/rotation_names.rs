//! Recognizes the names that log rotation, compression and editor backups give to a file.

const COMPRESSION_EXTENSIONS: [&str; 4] = ["gz", "gzip", "zst", "zstd"];

/// Returns `name` without its compression extension, such as `.gz`, or `None` if it has no such extension.
pub(super) fn strip_compression_extension(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    COMPRESSION_EXTENSIONS.iter().any(|candidate| candidate.eq_ignore_ascii_case(extension)).then_some(stem)
}

/// Returns the names from which rotation or compression may have produced `rotated_name`. For example, the result
/// includes `app.log` for both `app.log.2.gz` and `app-2024-01-31.log`.
pub(super) fn derive_original_names(rotated_name: &str) -> Vec<String> {
    let uncompressed_name = strip_compression_extension(rotated_name);
    let name = uncompressed_name.unwrap_or(rotated_name);
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let mut original_names = Vec::new();
    original_names.extend(uncompressed_name.map(str::to_owned));
    original_names.extend(strip_numeric_suffixes(name).map(str::to_owned));
    original_names.extend(strip_numeric_suffixes(stem).map(|stem| format!("{stem}{extension}")));
    original_names
}

/// Returns the names from which the next rotation of `name` may be derived: `name` itself and, for a name such as
/// `app.log.1`, also `app.log`.
pub(super) fn derive_base_names(name: &str) -> impl Iterator<Item = &str> {
    let without_generation =
        name.rsplit_once('.').filter(|(_, suffix)| suffix.parse::<u32>().is_ok()).map(|(stem, _)| stem);
    std::iter::once(name).chain(without_generation)
}

/// Returns whether rotation or compression may have renamed `old_name` to `new_name`, as `app.log.1` to `app.log.2.gz`.
pub(super) fn is_rotated_name(new_name: &str, old_name: &str) -> bool {
    derive_original_names(new_name).iter().any(|original| derive_base_names(old_name).any(|base| base == original))
}

/// Returns whether `new_name` is a name that an editor or `sed` gives to its backup of `old_name`.
pub(super) fn is_backup_name(new_name: &str, old_name: &str) -> bool {
    matches!(new_name.strip_prefix(old_name), Some("~" | ".bak" | ".orig"))
}

/// Returns `name` without each possible number or timestamp suffix: `app` and `app-2024` for `app-2024-01`.
fn strip_numeric_suffixes(name: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| matches!(c, '.' | '-' | '_');
    let suffix_start = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == 'T' || is_separator(c)).len();
    name[suffix_start..].match_indices(is_separator).map(move |(index, _)| &name[..suffix_start + index])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recognizes_rotated_and_compressed_names() {
        for new_name in ["app.log.1", "app.log.2.GZ", "app.log-20240131", "app-2024-01-31T05.log.zst", "app.log.gz"] {
            assert!(is_rotated_name(new_name, "app.log"), "{new_name}");
        }
        assert!(is_rotated_name("app.log.2.gz", "app.log.1"));
        for (new_name, old_name) in [("app2.log", "app.log"), ("day-02.txt.gz", "day-01.txt"), ("app.log", "app.log")] {
            assert!(!is_rotated_name(new_name, old_name), "{new_name}");
        }
    }
}
