//! The generated reference page and profile template.

use checkpoint_core::options::{DefaultValue, SETTINGS};
use checkpoint_core::{SettingsSchema, report};

use crate::support::{TestDirectory, create_resolver, launch_with_profile, resolve_settings};

#[test]
fn keeps_reference_page_in_sync_with_settings_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");
    let expected = report::render_reference_page();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &expected).unwrap();
    }
    let actual = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(actual == expected, "docs/settings.md is outdated; run `UPDATE_DOCS=1 cargo test -p checkpoint-core`");
}

#[test]
fn renders_valid_template_with_actual_defaults() {
    let template = report::render_profile_template("orders", &SettingsSchema::new(&[]));
    let launch = launch_with_profile("local");
    let defaults = resolve_settings(&create_resolver(), &launch).checkpoints;
    assert_eq!(resolve_settings(&create_resolver().profiles("job.toml", &template), &launch).checkpoints, defaults);

    // The `rocksdb.*` settings are rejected unless some profile uses that backend.
    let mut uncommented = template.replace("[prod]", "[prod]\nbackend = 'rocksdb'");
    for setting in SETTINGS.iter().filter(|setting| matches!(setting.default, DefaultValue::Constant(_))) {
        let commented_line = format!("\n#{} = ", setting.name);
        assert!(uncommented.contains(&commented_line), "{commented_line}");
        uncommented = uncommented.replace(&commented_line, &commented_line.replace('#', ""));
    }
    let directory = TestDirectory::new();
    let launch = launch.flag("config", &directory.write_file("job.toml", uncommented));
    assert_eq!(resolve_settings(&create_resolver(), &launch).checkpoints, defaults);
}
