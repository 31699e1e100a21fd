//! The Flink versions that can be the target of an export.

use crate::options::FlinkVersion;
use crate::value::BadValue;

/// The default target version of [`flink`](crate::export::flink()).
pub const DEFAULT_FLINK_VERSION: FlinkVersion = (2, 3);
/// The default target version of [`dli`](crate::export::dli()).
pub const DEFAULT_DLI_FLINK_VERSION: FlinkVersion = (1, 15);

/// Parses a Flink version from 1.10 to 2.x, such as `1.20`, `1.15.4` or `2.x`.
pub fn parse_flink_version(input: &str) -> Result<FlinkVersion, BadValue> {
    let components: Vec<&str> = input.trim().split('.').collect();
    let is_valid_patch = |patch: &str| patch == "x" || patch.parse::<u8>().is_ok();
    let version = match components[..] {
        ["2"] | ["2", "x"] => Some((2, 0)),
        [major, minor] => major.parse().ok().zip(minor.parse().ok()),
        [major, minor, patch] if is_valid_patch(patch) => major.parse().ok().zip(minor.parse().ok()),
        _ => None,
    };
    match version {
        Some(version @ ((1, 10..=20) | (2, _))) => Ok(version),
        _ => Err(BadValue::new(format_args!("there is no export for Flink `{input}`"))
            .help("use a release from `1.10` to `1.20`, or one of 2.x, such as `2.3`")),
    }
}
