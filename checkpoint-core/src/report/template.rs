//! Renders the profile file template of `JOB config --template`.

use super::format::{ValueSyntax, format_comment, format_default};
use crate::files::quote_toml_string;
use crate::key;
use crate::options::{DefaultValue, SETTINGS};
use crate::schema::SettingsSchema;

const COMMENT_WIDTH_CHARS: usize = 100;

const PROFILE_TABLES: &str = r#"
# The profile for development. It does not inherit remote locations.
[local]

# The profile for production. Select it with `--profile prod` or STREAM_JOB_PROFILE.
[prod]
#path = "s3://my-bucket/checkpoints"
"#;

/// Renders a profile file in which every config field and built-in setting is described and commented out.
pub fn render_profile_template(job_name: &str, schema: &SettingsSchema) -> String {
    let mut template = format!(
        "# Profiles of {}. Name this file in the attribute, `profiles = \"FILE\"`, or pass it to `--config`.\n\
         # To set a value, remove the `#` in front of it, here or under a profile below.\n\n\
         # The values that every profile inherits.\n[default]\n",
        quote_toml_string(job_name)
    );
    for (name, field) in schema.fields() {
        let mut description = field.help.to_owned();
        if let Some(range) = field.range {
            description += &format!(" Use a value {}.", range.description);
        }
        if field.is_required() {
            description += " Required.";
        }
        let value = format_example_value(name, field.kind.into(), field.kind.label(), field.default);
        template += &format_entry(name, &value, &description);
    }
    for setting in SETTINGS.iter().filter(|setting| setting.name != "name") {
        let mut description = setting.help.to_owned();
        let mut constant_default = None;
        if let DefaultValue::Constant(default) = setting.default {
            constant_default = Some(default);
        } else if let Some(default) = format_default(setting) {
            description += &format!(" Default: {default}.");
        }
        let name = setting.name.replace("<name>", "my-source").replace('*', "client.id");
        let value =
            format_example_value(&name, setting.value_type.into(), setting.value_type.label(), constant_default);
        template += &format_entry(&name, &value, &description);
    }
    template + PROFILE_TABLES
}

/// Formats `default` as a TOML value. Without a default, formats a reference for a secret, and else a placeholder.
fn format_example_value(name: &str, syntax: ValueSyntax, label: &str, default: Option<&str>) -> String {
    match (syntax, default) {
        (ValueSyntax::Bool | ValueSyntax::Number, Some(default)) if !default.contains("${") => default.to_owned(),
        (_, Some(default)) => quote_toml_string(default),
        (ValueSyntax::Secret, None) => {
            format!("\"${{{}}}\"", &key::to_variable_name(name)[key::VARIABLE_PREFIX.len()..])
        }
        (_, None) => format!("\"<{label}>\""),
    }
}

fn format_entry(name: &str, value: &str, description: &str) -> String {
    format!("\n{}#{name} = {value}\n", format_comment(description, COMMENT_WIDTH_CHARS))
}
