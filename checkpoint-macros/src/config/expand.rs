//! Generates the implementation of `JobConfig`.

use checkpoint_core::BadValue;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Ident};

use super::parse::{ConfigField, ConfigStruct};
use crate::codegen::{quote_field_kind, quote_option};
use crate::const_checks::{UntypedValue, expand_assertion};

/// Generates the implementation and its const assertions. An invalid item gets a stub, to prevent follow-on errors.
pub(super) fn expand_config(input: &DeriveInput, config: &ConfigStruct<'_>) -> TokenStream {
    let name = &input.ident;
    let crate_path = &config.crate_path;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    let fields = config.fields.as_deref().unwrap_or_default();
    let descriptors = fields.iter().map(|field| expand_field_descriptor(crate_path, field));
    let reader = Ident::new("reader", Span::mixed_site());
    let read_body = match &config.fields {
        Some(fields) => expand_read_body(config, fields, &reader),
        None => quote!(let _ = #reader; ::core::option::Option::None),
    };
    let fields_const = quote!(<#name as #crate_path::__private::JobConfig>::FIELDS);
    let checks =
        fields.iter().enumerate().map(|(index, field)| expand_field_checks(crate_path, &fields_const, index, field));
    quote! {
        const _: () = {
            #[allow(unused_imports)]
            use #crate_path::__private::ProbeFallback as _;

            #[automatically_derived]
            impl #impl_generics #crate_path::__private::JobConfig for #name #type_generics #where_clause {
                const FIELDS: &'static [#crate_path::__private::Field] = &[#(#descriptors),*];

                fn read(#reader: &mut #crate_path::__private::ConfigReader<'_>) -> ::core::option::Option<Self> {
                    #read_body
                }
            }

            #(#checks)*
        };
    }
}

/// Generates the element of `JobConfig::FIELDS` for `field`.
fn expand_field_descriptor(crate_path: &TokenStream, field: &ConfigField<'_>) -> TokenStream {
    let ConfigField { ty, key, help, has_type_default, .. } = field;
    let probe = quote!(<#crate_path::__private::TypeProbe<#ty>>);
    let default = quote_option(field.default.as_ref().map(|default| &default.value));
    let range = quote_option(field.range.as_ref().map(|range| {
        let min = Literal::f64_suffixed(range.min);
        let max = Literal::f64_suffixed(range.max);
        let unit = quote_field_kind(crate_path, range.unit);
        let description = &range.description;
        quote!(#crate_path::__private::FieldRange { min: #min, max: #max, unit: #unit, description: #description })
    }));
    quote! {
        #crate_path::__private::Field {
            key: #key,
            help: #help,
            kind: #probe::KIND,
            is_option: #probe::IS_OPTION,
            default: #default,
            has_type_default: #has_type_default,
            range: #range,
            nested: #probe::NESTED,
        }
    }
}

/// Generates the body of `JobConfig::read`. It reads every field before it returns, so that all errors are reported.
fn expand_read_body(config: &ConfigStruct<'_>, fields: &[ConfigField<'_>], reader: &Ident) -> TokenStream {
    let locals: Vec<Ident> =
        (0..fields.len()).map(|index| format_ident!("field_{index}", span = Span::mixed_site())).collect();
    let reads =
        fields.iter().enumerate().map(|(index, field)| expand_field_read(&config.crate_path, reader, index, field));
    let field_names = fields.iter().map(|field| field.ident);
    let instance = quote!(Self { #(#field_names: #locals?),* });
    let result = match &config.check_function {
        Some(check) => quote_spanned!(check.span()=> #reader.check_config(#instance, #check)),
        None => quote!(let _ = #reader; ::core::option::Option::Some(#instance)),
    };
    quote!(#(let #locals = #reads;)* #result)
}

/// Generates an expression that reads `field`. It evaluates to `None` if the reader has recorded an error.
fn expand_field_read(crate_path: &TokenStream, reader: &Ident, index: usize, field: &ConfigField<'_>) -> TokenStream {
    let ty = field.ty;
    let descriptor = quote!(&<Self as #crate_path::__private::JobConfig>::FIELDS[#index]);
    let mut read = quote_spanned!(ty.span()=> <#crate_path::__private::TypeProbe<#ty>>::read(#reader, #descriptor));
    if field.has_type_default {
        let default = quote_spanned!(ty.span()=> <#ty as ::core::default::Default>::default());
        read = quote!(if #reader.is_set(#descriptor) { #read } else { ::core::option::Option::Some(#default) });
    }
    if let Some(check) = &field.check_function {
        let value = Ident::new("value", Span::mixed_site());
        let call = quote_spanned!(check.span()=> #reader.check_field(#descriptor, #value, |#value| #check(#value)));
        read = quote!({ #read }.and_then(|#value| #call));
    }
    read
}

/// Generates const assertions that the `default` and the `range` of `field` are valid for its type.
fn expand_field_checks(
    crate_path: &TokenStream,
    fields_const: &TokenStream,
    index: usize,
    field: &ConfigField<'_>,
) -> TokenStream {
    let mut checks = TokenStream::new();
    if let Some(default) = &field.default {
        let span = default.tokens.span();
        let value =
            UntypedValue { key: &field.key, value: &default.value, location_prefix: "", unknown_key_help: None, span };
        checks.extend(value.expand_check(crate_path, fields_const));
        let error = BadValue::new("a nested config cannot have a default value")
            .help("set defaults on the fields of the nested config");
        checks.extend(expand_assertion(&quote!(#fields_const[#index].nested.is_empty()), &error, span));
    }
    if let Some(range) = &field.range {
        let help = "use `1..=10` for a number, `\"1s\"..=\"1h\"` for a `Duration`, `\"1mb\"..` for a `Size`, \
                    and `check` for other types";
        let error = BadValue::new(format_args!("the range does not match the type of `{}`", field.ident)).help(help);
        let condition = quote!(#fields_const[#index].is_range_compatible());
        checks.extend(expand_assertion(&condition, &error, range.tokens.span()));
    }
    checks
}
