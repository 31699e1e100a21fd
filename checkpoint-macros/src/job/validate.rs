//! Validates the settings with `checkpoint-core`. Checks that need types or Cargo features become const assertions.

use checkpoint_core::{BadValue, ConfigError, Layer, Origin, ProfileResolver, SettingsSchema, key, options};
use proc_macro2::TokenStream;
use quote::quote;
use syn::spanned::Spanned;

use super::function::JobFunction;
use super::parse::{JobAttribute, MACRO_OPTIONS};
use crate::const_checks::{UntypedValue, expand_assertion, expand_error_check};
use crate::errors::Errors;

/// The results of validation that the expansion needs.
pub(super) struct ValidatedSettings {
    /// The resolver that holds the attribute's values and the parsed profile files.
    pub(super) resolver: ProfileResolver,
    /// A constant `&[Field]` expression for the fields of the config.
    pub(super) fields_const: TokenStream,
    /// The const assertions for the checks that the macro cannot perform itself.
    pub(super) const_checks: TokenStream,
}

/// A value in the attribute or in a profile file that may belong to a config field.
struct ConfigFieldValue<'a> {
    key: &'a str,
    value: &'a str,
    /// The prefix of error messages: `file:line: ` for a value in a profile file, and otherwise empty.
    location_prefix: String,
    /// The tokens that errors point at.
    tokens: TokenStream,
    /// Whether the key may match no field. A properties file may also contain the keys of other programs.
    allows_unknown_key: bool,
}

/// Validates the values in the attribute and in its profile files.
pub(super) fn validate_settings(
    attribute: &JobAttribute,
    function: &JobFunction,
    errors: &mut Errors,
) -> ValidatedSettings {
    let crate_path = &attribute.crate_path;
    let resolver = build_resolver(attribute);
    let mut const_checks = TokenStream::new();
    for config_error in resolver.verify() {
        let (tokens, error) = locate_error(attribute, &config_error);
        match config_error.missing_feature {
            Some(feature) => {
                let is_enabled =
                    quote!(#crate_path::__private::has_feature(#crate_path::__private::FEATURES, #feature));
                const_checks.extend(expand_assertion(&is_enabled, &error, tokens.span()));
            }
            None => errors.add_error(tokens, &error),
        }
    }

    let fields_const = match &function.config_type {
        Some(config_type) => quote!(<#config_type as #crate_path::__private::JobConfig>::FIELDS),
        None => quote!(&[]),
    };
    if let Some(config_type) = &function.config_type {
        let reserved_name_error = quote!(#crate_path::__private::find_reserved_name(#fields_const, ""));
        const_checks.extend(expand_error_check(&reserved_name_error, config_type.span()));
    }
    for field_value in collect_field_values(attribute, &resolver) {
        let ConfigFieldValue { key, value, location_prefix, tokens, allows_unknown_key } = field_value;
        let is_in_attribute = location_prefix.is_empty();
        let unknown_key_error = build_unknown_key_error(key, is_in_attribute);
        if function.config_type.is_some() {
            let unknown_key_help = if allows_unknown_key { None } else { unknown_key_error.help };
            let untyped_value =
                UntypedValue { key, value, location_prefix: &location_prefix, unknown_key_help, span: tokens.span() };
            const_checks.extend(untyped_value.expand_check(crate_path, &fields_const));
        } else if function.is_callable && !allows_unknown_key {
            // Only a valid signature proves that the job has no config, so that no field can have this key.
            let message = location_prefix + &unknown_key_error.message;
            errors.add_error(tokens, &BadValue { message, ..unknown_key_error });
        }
    }
    ValidatedSettings { resolver, fields_const, const_checks }
}

/// Builds the same resolver as the generated code, but with no features, so that it reports every required feature.
fn build_resolver(attribute: &JobAttribute) -> ProfileResolver {
    let name = attribute.name.as_ref().map_or("unnamed", |name| &name.value);
    let mut resolver = ProfileResolver::new(name).features(&[]);
    for setting in &attribute.settings {
        resolver = resolver.set(&setting.key, setting.value.as_str());
    }
    for file in &attribute.profile_files {
        resolver = match &file.profile {
            Some(profile) => resolver.profile(profile, &file.name, &file.content),
            None => resolver.profiles(&file.name, &file.content),
        };
    }
    resolver
}

/// Returns the tokens that `config_error` points at, and the error to report. An error in a profile file points at the
/// file's name in the attribute, so its message starts with the file and line.
fn locate_error(attribute: &JobAttribute, config_error: &ConfigError) -> (TokenStream, BadValue) {
    let mut error = config_error.error.clone();
    if let Some(origin) = &config_error.origin
        && !matches!(origin.layer, Layer::Attribute | Layer::Default)
    {
        error.message = format!("{}: {}", origin.location(), error.message);
        return (find_file_tokens(attribute, origin), error);
    }
    let mut settings = attribute.name.iter().chain(&attribute.settings);
    let setting = settings.find(|setting| key::keys_equal(&setting.key, &config_error.setting_name));
    (setting.map(|setting| setting.value_tokens.clone()).unwrap_or_default(), error)
}

/// Returns the tokens in the attribute that name the profile file of `origin`.
fn find_file_tokens(attribute: &JobAttribute, origin: &Origin) -> TokenStream {
    let file = attribute.profile_files.iter().find(|file| file.name == origin.source);
    file.map(|file| file.tokens.clone()).unwrap_or_default()
}

/// Returns the values in the attribute and in the profile files whose keys are not built-in settings.
fn collect_field_values<'a>(attribute: &'a JobAttribute, resolver: &'a ProfileResolver) -> Vec<ConfigFieldValue<'a>> {
    let attribute_values = attribute.settings.iter().map(|setting| ConfigFieldValue {
        key: &setting.key,
        value: &setting.value,
        location_prefix: String::new(),
        tokens: setting.key_tokens.clone(),
        allows_unknown_key: false,
    });
    let profile_values = resolver.declared_profiles().values().flatten().map(|entry| ConfigFieldValue {
        key: &entry.key,
        value: &entry.value,
        location_prefix: format!("{}: ", entry.origin.location()),
        tokens: find_file_tokens(attribute, &entry.origin),
        allows_unknown_key: entry.is_from_properties_file(),
    });
    let built_in_schema = SettingsSchema::new(&[]);
    attribute_values.chain(profile_values).filter(|value| !built_in_schema.contains(value.key)).collect()
}

/// Builds the error for the unknown key `name`. In the attribute, it may also suggest one of [`MACRO_OPTIONS`].
fn build_unknown_key_error(name: &str, is_in_attribute: bool) -> BadValue {
    let error = options::create_unknown_setting_error(name);
    if is_in_attribute && let Some(option) = key::find_closest_match(name, MACRO_OPTIONS) {
        return error.help(format_args!("did you mean `{option}`?"));
    }
    error
}
