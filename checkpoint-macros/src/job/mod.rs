//! `#[stream_job]`.

mod expand;
mod function;
mod parse;
mod profiles;
mod restart;
mod validate;

use proc_macro2::TokenStream;

use crate::errors::Errors;

/// Returns the code that replaces `item`, followed by any compile errors. Only a function is modified.
pub(crate) fn expand_attribute(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let attribute = parse::parse_attribute(arguments, &mut errors);
    let mut expansion = match function::parse_function(item.clone(), &mut errors) {
        Some(function) => {
            let settings = validate::validate_settings(&attribute, &function, &mut errors);
            expand::expand_job(&attribute, &function, &settings)
        }
        None => item,
    };
    expansion.extend(errors.into_compile_errors());
    expansion
}

#[cfg(test)]
mod tests {
    use quote::quote;

    use super::*;

    /// Parses the first Rust code block after `marker` in `docs/configuration.md`, without its imports.
    fn parse_code_block(marker: &str) -> TokenStream {
        let page = include_str!("../../../docs/configuration.md");
        let (_, section) = page.split_once(marker).unwrap();
        let lines = section.lines().skip_while(|line| !line.starts_with("```rust")).skip(1);
        let code = lines.take_while(|line| !line.starts_with("```")).filter(|line| !line.starts_with("use "));
        code.collect::<Vec<_>>().join("\n").parse().unwrap()
    }

    /// Formats `tokens` without whitespace, trailing commas and the path prefixes that the page omits.
    fn normalize_code(tokens: &TokenStream) -> String {
        let omitted_prefixes = [
            "::stream_job::settings::",
            "::stream_job::cli::",
            "::stream_job::__private::",
            "::core::time::",
            "::std::process::",
            "::core::",
        ];
        let code = tokens.to_string().replace([' ', '\n'], "").replace(",)", ")");
        omitted_prefixes.iter().fold(code, |code, prefix| code.replace(prefix, ""))
    }

    #[test]
    fn matches_documented_expansion() {
        let mut function: syn::ItemFn = syn::parse2(parse_code_block("## What the attribute expands to")).unwrap();
        let arguments = function.attrs.remove(0).meta.require_list().unwrap().tokens.clone();
        let actual = expand_attribute(arguments, quote!(#function));
        let expected = parse_code_block("This expands to");
        assert_eq!(normalize_code(&actual), normalize_code(&expected));
    }
}
