//! Parses a config struct and its `#[config(..)]` attributes.

use checkpoint_core::{BadValue, key};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Field, Fields, Ident, Meta, Path, Type};

use super::range::{ValueRange, parse_range};
use crate::arguments::{Argument, ArgumentSyntax, parse_arguments, reject_duplicates};
use crate::codegen::quote_crate_path;
use crate::errors::Errors;
use crate::literals::{LiteralArgument, extract_doc_comment};

const STRUCT_OPTIONS: [&str; 2] = ["check", "crate"];
const FIELD_OPTIONS: [&str; 4] = ["default", "key", "range", "check"];

/// The item that derives `JobConfig`.
pub(super) struct ConfigStruct<'a> {
    pub(super) crate_path: TokenStream,
    pub(super) check_function: Option<Path>,
    /// `None` if the item is generic, or is not a struct with named fields.
    pub(super) fields: Option<Vec<ConfigField<'a>>>,
}

/// A field of a [`ConfigStruct`], with its options.
pub(super) struct ConfigField<'a> {
    pub(super) ident: &'a Ident,
    pub(super) ty: &'a Type,
    /// The name of the setting: the `key` option, or else the name of the field.
    pub(super) key: String,
    /// The doc comment, which `--help` prints.
    pub(super) help: String,
    /// The value of `default = ..`.
    pub(super) default: Option<LiteralArgument>,
    /// Whether `default` has no value, which selects the type's `Default` implementation.
    pub(super) has_type_default: bool,
    pub(super) range: Option<ValueRange>,
    pub(super) check_function: Option<Path>,
}

/// Parses `input`. Invalid options are added to `errors` and omitted from the result.
pub(super) fn parse_config<'a>(input: &'a DeriveInput, errors: &mut Errors) -> ConfigStruct<'a> {
    let mut crate_path = None;
    let mut check_function = None;
    for argument in parse_config_attributes(&input.attrs, errors) {
        match argument.key.as_str() {
            "crate" => crate_path = argument.parse_path("\"my_crate::stream_job\"", errors),
            "check" => check_function = argument.parse_path("Self::validate", errors),
            unknown_option => {
                let error = BadValue::unknown_choice("option of a config struct", unknown_option, &STRUCT_OPTIONS);
                errors.add_error(&argument.key_tokens, &error);
            }
        }
    }
    ConfigStruct { crate_path: quote_crate_path(crate_path), check_function, fields: parse_fields(input, errors) }
}

/// Returns the arguments of all `#[config(..)]` attributes in `attributes`.
fn parse_config_attributes(attributes: &[Attribute], errors: &mut Errors) -> Vec<Argument> {
    let mut arguments = Vec::new();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("config")) {
        match &attribute.meta {
            Meta::List(list) => arguments.extend(parse_arguments(list.tokens.clone(), errors)),
            meta => errors.add_message(
                meta,
                "the options of `config` must be in parentheses",
                r#"write it like `#[config(default = "5s")]`"#,
            ),
        }
    }
    reject_duplicates(arguments, errors)
}

fn parse_fields<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Option<Vec<ConfigField<'a>>> {
    if !input.generics.params.is_empty() {
        let help = "use owned, concrete types, such as `String`";
        errors.add_message(&input.generics, "a config struct cannot have generic parameters", help);
        return None;
    }
    let declarations = match &input.data {
        Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => &data.fields,
        _ => {
            let help = "each field becomes a setting; for the value type of one setting, derive `serde::Deserialize`";
            errors.add_message(&input.ident, "`JobConfig` can only be derived for a struct with named fields", help);
            return None;
        }
    };
    let fields: Vec<ConfigField<'_>> =
        declarations.iter().filter_map(|declaration| parse_field(declaration, errors)).collect();
    check_variable_collisions(&fields, errors);
    Some(fields)
}

/// Reports each field whose key maps to the same environment variable as the key of an earlier field.
fn check_variable_collisions(fields: &[ConfigField<'_>], errors: &mut Errors) {
    for (index, field) in fields.iter().enumerate() {
        let collision = fields[..index].iter().find(|previous| key::variable_names_equal(&previous.key, &field.key));
        if let Some(previous) = collision {
            let variable = key::to_variable_name(&field.key);
            let message = format_args!("`{}` and `{}` would both be set by `{variable}`", previous.ident, field.ident);
            errors.add_message(field.ident, message, "give one of them a different `key`");
        }
    }
}

fn parse_field<'a>(declaration: &'a Field, errors: &mut Errors) -> Option<ConfigField<'a>> {
    let ident = declaration.ident.as_ref()?;
    let mut field = ConfigField {
        ident,
        ty: &declaration.ty,
        key: ident.unraw().to_string(),
        help: extract_doc_comment(&declaration.attrs),
        default: None,
        has_type_default: false,
        range: None,
        check_function: None,
    };
    for argument in parse_config_attributes(&declaration.attrs, errors) {
        match argument.key.as_str() {
            "default" if matches!(argument.syntax, ArgumentSyntax::KeyOnly) => field.has_type_default = true,
            "default" => field.default = argument.parse_literal(errors),
            "key" => field.key = parse_custom_key(&argument, errors).unwrap_or(field.key),
            "range" => {
                let Some(tokens) = argument.require_value(errors) else { continue };
                let is_size = field.ty.to_token_stream().to_string().contains("Size");
                match parse_range(tokens, is_size) {
                    Ok(range) => field.range = Some(range),
                    Err(error) => errors.add_error(tokens, &error),
                }
            }
            "check" => field.check_function = argument.parse_path("is_even", errors),
            unknown_option => {
                let error = BadValue::unknown_choice("option of a config field", unknown_option, &FIELD_OPTIONS);
                errors.add_error(&argument.key_tokens, &error);
            }
        }
    }
    Some(field)
}

/// Parses the value of `key = ".."`.
fn parse_custom_key(argument: &Argument, errors: &mut Errors) -> Option<String> {
    let LiteralArgument { value: key, tokens } = argument.parse_literal(errors)?;
    if !key.split('.').all(is_valid_key_component) {
        errors.add_message(
            tokens,
            format_args!("`{key}` is not a valid setting name"),
            "use components of letters, digits, `_` and `-`, separated by dots",
        );
        return None;
    }
    Some(key)
}

fn is_valid_key_component(component: &str) -> bool {
    !component.is_empty()
        && !component.starts_with('-')
        && component.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}
