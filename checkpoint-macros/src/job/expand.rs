//! Generates the function that replaces the annotated one, and the builder calls for the attribute's settings.

use checkpoint_core::{CheckpointConfigurator, ConfigEntry, SettingsSchema, key};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, ReturnType};

use super::function::JobFunction;
use super::parse::{AttributeValue, JobAttribute};
use super::restart::expand_restart_strategy;
use super::validate::ValidatedSettings;
use crate::literals::extract_doc_comment;

/// The attributes that move to the generated wrapper. All others stay on the user's function.
const WRAPPER_ATTRIBUTES: [&str; 6] = ["doc", "cfg", "allow", "expect", "warn", "deny"];

/// Generates a `fn() -> ExitCode` that has the name of `function`, contains it, and runs it as a job.
pub(super) fn expand_job(
    attribute: &JobAttribute,
    function: &JobFunction,
    settings: &ValidatedSettings,
) -> TokenStream {
    let JobFunction { visibility, signature, body, .. } = function;
    let name = &signature.ident;
    let const_checks = &settings.const_checks;
    let (wrapper_attributes, function_attributes): (Vec<&Attribute>, Vec<&Attribute>) =
        function.attributes.iter().partition(|attribute| is_wrapper_attribute(attribute));
    // `include_bytes!` makes Cargo rebuild when a file changes. The unused constants are not in the binary.
    let profile_paths = attribute.profile_files.iter().map(|file| file.path.display().to_string());
    let allocator = (attribute.uses_mimalloc && name == "main").then(|| expand_allocator(&attribute.crate_path));
    let allow_dead_code = (!function.is_callable).then(|| quote!(#[allow(dead_code)]));
    let exit_code = if function.is_callable {
        expand_program_call(attribute, function, settings)
    } else {
        quote!(::std::process::ExitCode::FAILURE)
    };
    quote! {
        #(#wrapper_attributes)*
        #visibility fn #name() -> ::std::process::ExitCode {
            #(#function_attributes)* #allow_dead_code
            #signature #body

            #allocator
            #(const _: &[::core::primitive::u8] = ::core::include_bytes!(#profile_paths);)*
            #const_checks
            #exit_code
        }
    }
}

fn is_wrapper_attribute(attribute: &Attribute) -> bool {
    WRAPPER_ATTRIBUTES.iter().any(|name| attribute.path().is_ident(name))
}

/// Generates the items that install mimalloc as the global allocator.
fn expand_allocator(crate_path: &TokenStream) -> TokenStream {
    quote! {
        const _: () = {
            #[global_allocator]
            static ALLOCATOR: #crate_path::__private::MiMalloc = #crate_path::__private::MiMalloc;
            #crate_path::__replace_malloc!();
        };
    }
}

/// Generates the expression that builds and runs the `Program`.
fn expand_program_call(attribute: &JobAttribute, function: &JobFunction, settings: &ValidatedSettings) -> TokenStream {
    let crate_path = &attribute.crate_path;
    let config_type = function.config_type.as_ref().map_or_else(|| quote!(()), ToTokens::to_token_stream);
    let resolver = expand_resolver(attribute, settings);
    let plan_closure = expand_plan_closure(crate_path, function);
    let description = extract_doc_comment(&function.attributes);
    quote! {
        #crate_path::cli::Program::new::<#config_type, _>(#resolver, #plan_closure)
            .about(#description)
            .version(::core::option_env!("CARGO_PKG_VERSION").unwrap_or_default())
            .main()
    }
}

/// Generates the closure that calls the user's function. It repeats the declared types with their spans, so that the
/// compiler reports a wrong type at its declaration.
fn expand_plan_closure(crate_path: &TokenStream, function: &JobFunction) -> TokenStream {
    let JobFunction { signature, job_type, .. } = function;
    let job = Ident::new("job", Span::mixed_site());
    let config = Ident::new("config", Span::mixed_site());
    let job_argument = quote!(<#job_type as #crate_path::__private::IsJob>::of(#job));
    let (parameters, arguments) = match function.config_type {
        Some(_) => (quote!(#job, #config), quote!(#job_argument, #config)),
        None => (quote!(#job, _), job_argument),
    };
    let return_type = match &signature.output {
        // `impl Trait` is not allowed in a path, so such a type is inferred.
        ReturnType::Type(_, ty) if ty.to_token_stream().to_string().contains("impl ") => quote_spanned!(ty.span()=> _),
        ReturnType::Type(_, ty) => ty.to_token_stream(),
        ReturnType::Default => quote!(()),
    };
    let name = &signature.ident;
    quote!(|#parameters| <#return_type as #crate_path::cli::Outcome>::into_result(#name(#arguments)))
}

/// Generates the expression that builds the `ProfileResolver`. Each call has the span of its attribute argument, so
/// that `#[track_caller]` records that line as the origin of the value.
fn expand_resolver(attribute: &JobAttribute, settings: &ValidatedSettings) -> TokenStream {
    let crate_path = &attribute.crate_path;
    let settings_module = quote!(#crate_path::settings);
    let name = attribute.name.as_ref().map_or("", |name| &name.value);
    let name_span = attribute.name.as_ref().map_or_else(Span::call_site, |name| name.value_tokens.span());
    let constructor = respan_tokens(quote!(#settings_module::ProfileResolver::new(#name)), name_span);

    let mut configurator_calls = TokenStream::new();
    let mut set_calls = TokenStream::new();
    for setting in &attribute.settings {
        let AttributeValue { key, value, .. } = setting;
        let span = setting.value_tokens.span();
        match CheckpointConfigurator::METHODS.iter().find(|(name, _)| key::keys_equal(name, key)) {
            Some((_, method)) => {
                let method = Ident::new(method, span);
                configurator_calls.extend(quote_spanned!(span=> .#method(#value)));
            }
            None => set_calls.extend(quote_spanned!(span=> .set(#key, #value))),
        }
    }
    let restart_call = attribute.restart.map(|(strategy, span)| {
        let strategy = expand_restart_strategy(&settings_module, strategy);
        quote_spanned!(span=> .restart(#strategy))
    });
    let profile_calls = settings.resolver.declared_profiles().iter().map(|(profile, entries)| {
        let file_name = entries.first().map_or("", |entry| &entry.origin.source);
        let elements = entries.iter().map(|entry| expand_profile_entry(crate_path, &settings.fields_const, entry));
        quote!(.profile_entries(#profile, #file_name, &[#(#elements)*]))
    });
    quote! {
        #constructor
            .checkpoints(#settings_module::CheckpointConfigurator::new() #configurator_calls)
            #restart_call
            #set_calls
            #(#profile_calls)*
    }
}

/// Sets the span of `tokens` to `span`. `$crate` and `crate` keep their spans, which determine the crate they refer to.
fn respan_tokens(tokens: TokenStream, span: Span) -> TokenStream {
    let respanned = tokens.into_iter().map(|mut token| {
        if !token.to_string().ends_with("crate") {
            token.set_span(span);
        }
        token
    });
    respanned.collect()
}

/// Generates the `(line, key, value)` array elements for one entry of a profile file.
///
/// A properties file may also contain the keys of other programs, including their secrets. Const evaluation therefore
/// omits such an entry from the binary unless it sets a config field.
fn expand_profile_entry(crate_path: &TokenStream, fields_const: &TokenStream, entry: &ConfigEntry) -> TokenStream {
    let ConfigEntry { key, value, .. } = entry;
    let line = Literal::u32_unsuffixed(entry.origin.line.unwrap_or_default());
    let built_in_schema = SettingsSchema::new(&[]);
    if !entry.is_from_properties_file() || built_in_schema.contains(key) {
        return quote!((#line, #key, #value),);
    }
    // A key that resembles a built-in setting is included without its value, so that the job can warn about it.
    let warning_element = built_in_schema.suggest_name(key).map(|_| quote!((#line, #key, ""),));
    quote! {
        #warning_element
        const { #crate_path::__private::filter_properties_entry(#fields_const, (#line, #key, #value)) },
    }
}
