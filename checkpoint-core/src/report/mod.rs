//! Renders the settings table for users: as a profile file template and as `docs/settings.md`.

pub(crate) mod format;
mod reference_page;
mod template;

pub use format::ValueSyntax;
pub use reference_page::render_reference_page;
pub use template::render_profile_template;
