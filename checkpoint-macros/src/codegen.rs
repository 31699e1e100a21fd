//! Token builders that both macros use.

use checkpoint_core::FieldKind;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::Path;

/// Returns the path by which generated code refers to `stream_job`. `custom_path` is the `crate = ".."` argument.
pub(crate) fn quote_crate_path(custom_path: Option<Path>) -> TokenStream {
    custom_path.map_or_else(|| quote!(::stream_job), Path::into_token_stream)
}

/// Returns the path of the variant `kind`.
pub(crate) fn quote_field_kind(crate_path: &TokenStream, kind: FieldKind) -> TokenStream {
    let variant = format_ident!("{}", format!("{kind:?}"));
    quote!(#crate_path::__private::FieldKind::#variant)
}

/// Returns an `Option` expression for `value`. `quote!` itself would emit the content, or nothing for `None`.
pub(crate) fn quote_option(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
