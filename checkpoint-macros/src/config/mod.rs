//! `#[derive(JobConfig)]`.

mod expand;
mod parse;
mod range;

use proc_macro2::TokenStream;
use syn::DeriveInput;

use crate::errors::Errors;

/// Returns the `JobConfig` implementation for `item`, followed by any compile errors.
pub(crate) fn expand_derive(item: TokenStream) -> TokenStream {
    let input: DeriveInput = match syn::parse2(item) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    let mut errors = Errors::default();
    let config = parse::parse_config(&input, &mut errors);
    let mut expansion = expand::expand_config(&input, &config);
    expansion.extend(errors.into_compile_errors());
    expansion
}
