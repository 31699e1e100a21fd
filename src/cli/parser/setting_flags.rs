//! Defines a flag for each built-in setting and config field. clap only collects their values; the resolver validates
//! them, as it does the values from files and environment variables.

use checkpoint_core::options::{DefaultValue, RESERVED_FLAG_NAMES, SETTINGS, Setting};
use checkpoint_core::report::ValueSyntax;
use checkpoint_core::{Field, FieldKind, SettingsSchema, key};
use clap::{Arg, ArgAction, ArgMatches, Id, ValueHint};

pub(super) const SOURCES_HEADING: &str = "Sources of settings";
const CONFIG_HEADING: &str = "This job's settings";
const BUILT_IN_HEADING: &str = "Built-in settings";

/// Starts the clap id of every flag that the resolver reads, so that no such id equals that of a command's flag.
const ID_PREFIX: &str = "setting:";

pub(super) fn is_setting_flag(id: &Id) -> bool {
    id.as_str().starts_with(ID_PREFIX)
}

/// Defines the flags of the config fields, of the sources of settings, and of the built-in settings with a fixed name.
pub(super) fn define_setting_flags(schema: &SettingsSchema) -> Vec<Arg> {
    let mut built_in_flags = Vec::from(define_source_flags());
    for setting in SETTINGS.iter().filter(|setting| !setting.is_wildcard()) {
        built_in_flags.push(define_built_in_flag(setting));
    }
    let mut flags = Vec::new();
    for (name, field) in schema.fields() {
        if is_name_available(name, built_in_flags.iter().chain(&flags)) {
            flags.push(define_field_flag(name, field));
        }
    }
    flags.extend(built_in_flags);
    flags
}

/// Defines the flags whose names cannot be listed in advance, such as `--kafka.client.linger.ms` and `--labels.team`.
///
/// clap has no wildcard flags. So each of the `used_names` that `schema` accepts, and that is not in `defined_flags`,
/// becomes a hidden flag. Each wildcard also becomes a flag with its literal name, which documents it in `--help`.
pub(super) fn define_open_ended_flags<'a>(
    schema: &SettingsSchema,
    defined_flags: &[Arg],
    used_names: impl Iterator<Item = &'a str>,
) -> Vec<Arg> {
    let mut flags: Vec<Arg> =
        SETTINGS.iter().filter(|setting| setting.is_wildcard()).map(define_built_in_flag).collect();
    for name in used_names {
        if schema.contains(name) && is_name_available(name, defined_flags.iter().chain(&flags)) {
            let kind = if schema.is_boolean(name) { FieldKind::Bool } else { FieldKind::Other };
            flags.push(define_typed_flag(name, kind.into(), kind.label(), "").hide(true));
        }
    }
    flags
}

/// Returns the name and value of each setting flag in `matches`, in command-line order.
pub(super) fn collect_setting_flags(matches: &ArgMatches) -> Vec<(String, String)> {
    let mut occurrences = Vec::new();
    for id in matches.ids().map(Id::as_str) {
        let Some(name) = id.strip_prefix(ID_PREFIX) else { continue };
        let indices = matches.indices_of(id).into_iter().flatten();
        let values = matches.get_many::<String>(id).into_iter().flatten();
        occurrences.extend(indices.zip(values).map(|(index, value)| (index, name, value)));
    }
    occurrences.sort_unstable();
    occurrences.into_iter().map(|(_, name, value)| (name.to_owned(), value.clone())).collect()
}

/// Returns whether `name` is neither reserved nor the name of one of `flags`.
///
/// clap panics on a duplicate name. So a config field with such a name gets no flag, and the resolver reports it.
fn is_name_available<'a>(name: &str, flags: impl Iterator<Item = &'a Arg>) -> bool {
    !flags.filter_map(Arg::get_long).chain(RESERVED_FLAG_NAMES).any(|used_name| key::keys_equal(used_name, name))
}

fn define_source_flags() -> [Arg; 3] {
    let profile_help = "The profile; also STREAM_JOB_PROFILE. Under Cargo the default is local";
    let config_help = "A TOML or .properties file, or a directory with localConfig.properties and config.properties";
    let flink_help = "A Flink cluster's flink-conf.yaml or config.yaml, which provides defaults";
    [
        define_flag("profile", "NAME").help(profile_help),
        define_flag("config", "PATH").help(config_help).value_hint(ValueHint::AnyPath),
        define_flag("flink-conf", "PATH").help(flink_help).value_hint(ValueHint::AnyPath),
    ]
    .map(|flag| flag.help_heading(SOURCES_HEADING))
}

fn define_built_in_flag(setting: &Setting) -> Arg {
    let default = match setting.default {
        // The program always sets `name`, although the table describes it as required.
        _ if setting.name == "name" => None,
        DefaultValue::Constant(description) | DefaultValue::Computed(description) => Some(description.to_owned()),
        DefaultValue::EnvironmentVariables(names) => Some(format!("${}", names.join(" or $"))),
        DefaultValue::NoDefault => None,
    };
    let default = default.map(|default| format!(" [default: {default}]")).unwrap_or_default();
    let help = format!("{}{default}", setting.help).replace('`', "");
    define_typed_flag(setting.name, setting.value_type.into(), setting.value_type.label(), &help)
        .help_heading(BUILT_IN_HEADING)
}

fn define_field_flag(name: &str, field: &Field) -> Arg {
    let mut help = field.help.to_owned();
    if let Some(range) = field.range {
        help += &format!(" [{}]", range.description);
    }
    match field.default {
        // The default of a secret is displayed only if it is a reference.
        Some(default) if field.kind != FieldKind::Secret || default.contains("${") => {
            help += &format!(" [default: {default}]");
        }
        None if field.is_required() => help += " [required]",
        _ => {}
    }
    define_typed_flag(name, field.kind.into(), field.kind.label(), &help).help_heading(CONFIG_HEADING)
}

/// Defines the flag of the setting `name`, whose type has the label `type_label`, such as `DURATION`.
fn define_typed_flag(name: &str, syntax: ValueSyntax, type_label: &'static str, help: &str) -> Arg {
    let mut help = help.to_owned();
    let flag = match syntax {
        ValueSyntax::Bool => define_flag(name, type_label).num_args(0..=1).default_missing_value("true"),
        ValueSyntax::Secret => {
            help += &format!(" [secret: set {}]", key::to_variable_name(name));
            define_flag(name, "REFERENCE")
        }
        ValueSyntax::Number | ValueSyntax::String => define_flag(name, type_label),
    };
    // A doc comment may have line breaks, but clap wraps the help itself and completion scripts need a single line.
    flag.help(help.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn define_flag(name: &str, value_name: &'static str) -> Arg {
    let mut long_name = name.replace('_', "-");
    if long_name.starts_with('-') {
        // clap rejects a long name that starts with a dash.
        long_name.replace_range(..1, "_");
    }
    // Every occurrence is collected, so that the resolver can report a duplicate.
    Arg::new(format!("{ID_PREFIX}{long_name}")).long(long_name).value_name(value_name).action(ArgAction::Append)
}
