//! The names of profiles.

use crate::key;
use crate::value::BadValue;

/// The profile for development. It never uses a remote location that it inherits.
pub(crate) const LOCAL_PROFILE: &str = "local";
/// The profile for production. Its job id is the job name without a suffix.
pub(crate) const PROD_PROFILE: &str = "prod";
/// The table that every profile inherits from. It cannot be selected as a profile.
pub(crate) const DEFAULT_TABLE: &str = "default";

const MAX_PROFILE_NAME_BYTES: usize = 32;

/// Validates a profile name, which becomes part of the job id.
pub(crate) fn validate_profile_name(name: &str) -> Result<(), BadValue> {
    let has_valid_chars = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
    if name.is_empty() || name.len() > MAX_PROFILE_NAME_BYTES || !has_valid_chars {
        return Err(BadValue::new(format_args!("`{name}` is not a valid profile name"))
            .help(format_args!("use up to {MAX_PROFILE_NAME_BYTES} letters, digits, `-` and `_`")));
    }
    if key::bounded_edit_distance(name, DEFAULT_TABLE).is_some_and(|distance| distance > 0) {
        return Err(BadValue::new(format_args!("`{name}` would define a separate profile"))
            .help("did you mean `default`, which every profile inherits from?"));
    }
    Ok(())
}

/// Returns the profile that `name` is a misspelling or a long form of, such as `prod` for `prdo` or `production`.
pub(crate) fn suggest_profile<'a>(name: &str, mut profiles: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    key::find_closest_match(name, profiles.clone()).or_else(|| profiles.find(|profile| name.starts_with(profile)))
}
