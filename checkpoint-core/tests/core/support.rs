//! Fixtures and assertions that the tests share.

use checkpoint_core::{JobConfig, JobSettings, Launch, ProfileResolver, ResolvedSetting};
use tempfile::TempDir;

/// Creates the resolver of a job called `orders` that sets nothing else.
pub fn create_resolver() -> ProfileResolver {
    ProfileResolver::new("orders")
}

pub fn launch_with_profile(profile: &str) -> Launch {
    Launch::default().flag("profile", profile)
}

/// Resolves the settings of a job without a config, and panics if they are invalid.
#[track_caller]
pub fn resolve_settings(resolver: &ProfileResolver, launch: &Launch) -> JobSettings {
    resolver.resolve::<()>(launch).unwrap_or_else(|errors| panic!("{errors}")).0
}

/// Returns the error message for a job with the config `C`, and panics if its settings are valid.
#[track_caller]
pub fn expect_error<C: JobConfig>(resolver: &ProfileResolver, launch: &Launch) -> String {
    resolver.resolve::<C>(launch).err().expect("the settings were accepted").to_string()
}

#[track_caller]
pub fn find_resolved<'a>(settings: &'a JobSettings, name: &str) -> &'a ResolvedSetting {
    settings.resolved.iter().find(|resolved| resolved.name == name).unwrap()
}

#[track_caller]
pub fn assert_contains_all(actual: &str, expected_fragments: &[&str]) {
    for fragment in expected_fragments {
        assert!(actual.contains(fragment), "`{fragment}` is not in:\n{actual}");
    }
}

/// A temporary directory for settings files.
pub struct TestDirectory(TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    /// Creates or overwrites a file, and returns its path.
    pub fn write_file(&self, file_name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.0.path().join(file_name), contents).unwrap();
        format!("{}/{file_name}", self.path())
    }
}
