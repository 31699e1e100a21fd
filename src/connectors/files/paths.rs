//! The paths in an output directory. The file source recognizes them too, so that a job never reads its own output.

use crate::io::SegmentId;

/// The maximum number of bytes of a job id or sink name that a path component includes.
const MAX_COMPONENT_NAME_BYTES: usize = 80;
/// The number of `-` characters in a formatted [`SegmentId`].
const SEGMENT_ID_HYPHEN_COUNT: usize = 5;

/// Returns whether any component of `path` starts with `.` or `_`.
pub(super) fn is_hidden(path: &str) -> bool {
    path.split('/').any(|component| component.starts_with(['.', '_']))
}

/// Converts `name` to a path component that is valid on every file system. If the name must be changed, its checksum is
/// appended, so that different names remain different.
pub(super) fn to_path_component(name: &str) -> String {
    let is_allowed = |c: &char| c.is_alphanumeric() || matches!(c, '-' | '_');
    let mut component: String = name.chars().filter(is_allowed).collect();
    component.truncate(component.floor_char_boundary(MAX_COMPONENT_NAME_BYTES));
    if component == name && !component.is_empty() {
        component
    } else {
        format!("{component}-{:08x}", crc32fast::hash(name.as_bytes()))
    }
}

/// Returns the hidden directory for the commit markers of one sink. Both arguments come from [`to_path_component`].
pub(super) fn format_metadata_directory(job_component: &str, sink_component: &str) -> String {
    format!("_stream-job/{job_component}/{sink_component}")
}

/// Returns the path of the README that a sink writes before it publishes its first segment.
pub(super) fn format_readme_path(job_component: &str, sink_component: &str) -> String {
    format!("{}/README", format_metadata_directory(job_component, sink_component))
}

/// Returns the name of a published file. It includes the sink, because two sinks of a job use the same segment ids. It
/// omits the job id, because two jobs never do.
pub(super) fn format_part_file_name(segment_id: SegmentId, sink_component: &str, extension: &str) -> String {
    format!("part-{segment_id}-{sink_component}.{extension}")
}

/// Returns the sink component of `file_name`, or `None` if [`format_part_file_name`] did not produce that name.
pub(super) fn parse_sink_component(file_name: &str) -> Option<&str> {
    let (stem, _extension) = file_name.strip_prefix("part-")?.split_once('.')?;
    let (segment_id_end, _) = stem.match_indices('-').nth(SEGMENT_ID_HYPHEN_COUNT)?;
    let has_valid_id = stem[..segment_id_end].parse::<SegmentId>().is_ok();
    has_valid_id.then(|| &stem[segment_id_end + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_any_name_to_one_safe_path_component() {
        assert_eq!(to_path_component("应用-totals_2"), "应用-totals_2");
        for name in ["../up", "a/b", "", ".", "C:\\x", &"应".repeat(300)] {
            let component = to_path_component(name);
            assert!(!component.contains(['/', '.', ':', '\\']), "{component}");
            assert!(!component.is_empty() && component.len() < 100, "{component}");
            let file_name = format_part_file_name(SegmentId::default(), &component, "csv");
            assert_eq!(parse_sink_component(&file_name), Some(component.as_str()));
        }
        assert_ne!(to_path_component("a/b"), to_path_component("a.b"));
        assert_eq!(parse_sink_component("part-00000-1-2-3-4-x-y.csv"), None);
    }
}
