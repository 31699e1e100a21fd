//! Parses the arguments of `#[stream_job]`.

use checkpoint_core::options::Setting;
use checkpoint_core::{BadValue, RestartStrategy, SettingsSchema, key};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::LitStr;

use super::profiles::{ProfileFile, read_profile_files};
use super::restart::parse_restart_strategy;
use crate::arguments::{Argument, ArgumentSyntax, parse_arguments, reject_duplicates};
use crate::codegen::quote_crate_path;
use crate::errors::Errors;

/// The arguments that configure the macro and are not settings.
pub(super) const MACRO_OPTIONS: [&str; 3] = ["profiles", "allocator", "crate"];

/// The parsed arguments of `#[stream_job]`.
pub(super) struct JobAttribute {
    pub(super) crate_path: TokenStream,
    /// `None` if `name` is missing or is not a literal.
    pub(super) name: Option<AttributeValue>,
    /// The values of all other settings and config fields, except for the one in `restart`.
    pub(super) settings: Vec<AttributeValue>,
    /// The restart strategy and its span. One that references an environment variable is in `settings` instead.
    pub(super) restart: Option<(RestartStrategy, Span)>,
    pub(super) profile_files: Vec<ProfileFile>,
    pub(super) uses_mimalloc: bool,
}

/// A `key = value` argument for a setting or a config field. The tokens provide the spans of errors.
pub(super) struct AttributeValue {
    pub(super) key: String,
    pub(super) key_tokens: TokenStream,
    pub(super) value: String,
    pub(super) value_tokens: TokenStream,
}

/// Parses the attribute's `tokens`. Invalid arguments are added to `errors` and omitted from the result.
pub(super) fn parse_attribute(tokens: TokenStream, errors: &mut Errors) -> JobAttribute {
    let mut attribute = JobAttribute {
        crate_path: quote_crate_path(None),
        name: None,
        settings: Vec::new(),
        restart: None,
        profile_files: Vec::new(),
        uses_mimalloc: true,
    };
    let arguments = parse_arguments(tokens, errors);
    // A malformed or misspelled argument may be the name. It has its own error, so no second one is reported.
    if errors.count() == 0 && !arguments.iter().any(resembles_name_argument) {
        let help = r#"add one, such as `name = "orders"`; it determines the job's checkpoint directory"#;
        errors.add_message(quote!(name), "the job has no `name`", help);
    }
    for argument in reject_duplicates(flatten_arguments("", arguments, errors), errors) {
        match argument.key.as_str() {
            "crate" => attribute.crate_path = quote_crate_path(argument.parse_path("\"my_crate::stream_job\"", errors)),
            "profiles" => attribute.profile_files = read_profile_files(&argument, errors),
            "restart" if !has_variable_reference(&argument) => {
                attribute.restart = parse_restart_strategy(&argument, errors);
            }
            "allocator" => {
                let Some(allocator) = argument.parse_literal(errors) else { continue };
                match allocator.value.as_str() {
                    "mimalloc" => attribute.uses_mimalloc = true,
                    "system" => attribute.uses_mimalloc = false,
                    unknown_name => {
                        let error = BadValue::unknown_choice("allocator", unknown_name, &["mimalloc", "system"]);
                        errors.add_error(&allocator.tokens, &error);
                    }
                }
            }
            _ => {
                let Some(literal) = argument.parse_literal(errors) else { continue };
                let setting = AttributeValue {
                    key: argument.key,
                    key_tokens: argument.key_tokens,
                    value: literal.value,
                    value_tokens: literal.tokens,
                };
                if key::keys_equal(&setting.key, "name") {
                    attribute.name = Some(setting);
                } else {
                    attribute.settings.push(setting);
                }
            }
        }
    }
    attribute
}

/// Returns whether the key of `argument` is `name`, or a likely misspelling of it.
fn resembles_name_argument(argument: &Argument) -> bool {
    key::keys_equal(&argument.key, "name")
        || SettingsSchema::new(&[]).suggest_name(&argument.key).as_deref() == Some("name")
}

/// Returns whether the value of `argument` is a string that contains `${VARIABLE}`.
fn has_variable_reference(argument: &Argument) -> bool {
    let ArgumentSyntax::Value(tokens) = &argument.syntax else { return false };
    syn::parse2::<LitStr>(tokens.clone()).is_ok_and(|string| string.value().contains("${"))
}

/// Converts nested arguments to dotted keys: `rocksdb(memory = ..)` becomes `rocksdb.memory = ..`.
fn flatten_arguments(key_prefix: &str, arguments: Vec<Argument>, errors: &mut Errors) -> Vec<Argument> {
    let mut flattened = Vec::new();
    for argument in arguments {
        let key = format!("{key_prefix}{}", argument.key);
        let is_complete_key =
            MACRO_OPTIONS.contains(&key.as_str()) || Setting::find(&key).is_some_and(|setting| !setting.is_wildcard());
        match argument.syntax {
            ArgumentSyntax::List(tokens) if !is_complete_key => {
                let nested_arguments = parse_arguments(tokens, errors);
                flattened.extend(flatten_arguments(&format!("{key}."), nested_arguments, errors));
            }
            _ => flattened.push(Argument { key, ..argument }),
        }
    }
    flattened
}
