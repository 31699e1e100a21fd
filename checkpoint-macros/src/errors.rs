//! Collects compile errors, so that one expansion reports all of them.

use std::fmt::Display;

use checkpoint_core::BadValue;
use proc_macro2::TokenStream;
use quote::ToTokens;

/// The compile errors of one macro invocation.
#[derive(Default)]
pub(crate) struct Errors(Vec<syn::Error>);

impl Errors {
    /// Adds an error at the span of `tokens`. `help` says how to fix it.
    pub(crate) fn add_message(&mut self, tokens: impl ToTokens, message: impl Display, help: impl Display) {
        self.add_error(tokens, &BadValue::new(message).help(help));
    }

    /// Adds `error` at the span of `tokens`.
    pub(crate) fn add_error(&mut self, tokens: impl ToTokens, error: &BadValue) {
        self.0.push(syn::Error::new_spanned(tokens, format_diagnostic(error)));
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    /// Returns one `compile_error!` invocation for each error.
    pub(crate) fn into_compile_errors(self) -> TokenStream {
        self.0.into_iter().map(syn::Error::into_compile_error).collect()
    }
}

/// Formats `error` for the compiler's output: the message, then the help on a line of its own.
pub(crate) fn format_diagnostic(error: &BadValue) -> String {
    match &error.help {
        Some(help) => format!("{}\nhelp: {help}", error.message),
        None => error.message.clone(),
    }
}
