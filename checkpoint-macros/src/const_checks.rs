//! Generates const assertions for what a macro cannot see: the fields of another type, and the enabled Cargo features.

use checkpoint_core::{BadValue, FieldKind};
use proc_macro2::{Literal, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::codegen::{quote_field_kind, quote_option};
use crate::errors::format_diagnostic;

/// A value for a config field whose type is unknown during macro expansion.
pub(crate) struct UntypedValue<'a> {
    pub(crate) key: &'a str,
    pub(crate) value: &'a str,
    /// The prefix of error messages: `file:line: ` for a value in a profile file, and otherwise empty.
    pub(crate) location_prefix: &'a str,
    /// The help of the error for a `key` that matches no field. `None` allows such a key.
    pub(crate) unknown_key_help: Option<String>,
    pub(crate) span: Span,
}

impl UntypedValue<'_> {
    /// Generates an assertion that the value is valid for its field in `fields`, a constant `&[Field]` expression.
    ///
    /// The macro validates the value as every [`FieldKind`], and const evaluation selects the result for the field.
    pub(crate) fn expand_check(&self, crate_path: &TokenStream, fields: &TokenStream) -> TokenStream {
        let Self { key, value, location_prefix, .. } = self;
        let checks = FieldKind::ALL.into_iter().filter_map(|kind| {
            let result = quote_validation_result(kind, value)?;
            let kind = quote_field_kind(crate_path, kind);
            Some(quote!((#kind, #crate_path::__private::ConstCheck::#result)))
        });
        let unknown_key_help = quote_option(self.unknown_key_help.as_ref());
        let literal = quote! {
            #crate_path::__private::LiteralValue {
                key: #key,
                value: #value,
                location_prefix: #location_prefix,
                unknown_key_help: #unknown_key_help,
                checks: &[#(#checks),*]
            }
        };
        expand_error_check(&quote!((#literal).find_error(#fields, #crate_path::__private::FEATURES)), self.span)
    }
}

/// Returns the `ConstCheck` variant for `value` in a field of `kind`, or `None` if nothing remains to be checked.
fn quote_validation_result(kind: FieldKind, value: &str) -> Option<TokenStream> {
    match (kind.validate_literal(value), kind.find_required_feature(value)) {
        (Err(error), _) => {
            let message = format_diagnostic(&error);
            Some(quote!(Invalid(#message)))
        }
        (Ok(_), Some((feature, error))) => {
            let message = format_diagnostic(&error);
            Some(quote!(RequiresFeature(#feature, #message)))
        }
        (Ok(quantity), None) => {
            let quantity = Literal::f64_suffixed(quantity?);
            Some(quote!(Quantity(#quantity)))
        }
    }
}

/// Generates a constant that fails the build at `span` if `optional_error` evaluates to `Some(message)`.
pub(crate) fn expand_error_check(optional_error: &TokenStream, span: Span) -> TokenStream {
    let message = quote!(message);
    let panic = quote_spanned!(span=> ::core::panic!("{}", #message.as_str()));
    quote!(const _: () = if let ::core::option::Option::Some(#message) = #optional_error { #panic };)
}

/// Generates a constant that fails the build with `error` at `span` if `condition` evaluates to false.
pub(crate) fn expand_assertion(condition: &TokenStream, error: &BadValue, span: Span) -> TokenStream {
    let message = format_diagnostic(error);
    let panic = quote_spanned!(span=> ::core::panic!("{}", #message));
    quote!(const _: () = if !#condition { #panic };)
}
