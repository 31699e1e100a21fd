//! Parses the argument syntax that both macros share: `key = value`, `key(arguments)` and `key`.

use checkpoint_core::{ConfigError, key};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::{Expr, Lit, Path};

use crate::errors::Errors;
use crate::literals::{LiteralArgument, format_literal};

/// One comma-separated argument of an attribute.
pub(crate) struct Argument {
    pub(crate) key: String,
    /// The source tokens of `key`, for the span of errors.
    pub(crate) key_tokens: TokenStream,
    pub(crate) syntax: ArgumentSyntax,
}

/// What follows the key of an [`Argument`].
pub(crate) enum ArgumentSyntax {
    /// `key`
    KeyOnly,
    /// `key = tokens`
    Value(TokenStream),
    /// `key(tokens)`
    List(TokenStream),
}

/// Parses a list of arguments. It splits at commas first, so that a malformed argument does not hide the others.
pub(crate) fn parse_arguments(tokens: TokenStream, errors: &mut Errors) -> Vec<Argument> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    tokens
        .split(|token| is_punct(token, ','))
        .filter(|argument_tokens| !argument_tokens.is_empty())
        .filter_map(|argument_tokens| parse_argument(argument_tokens, errors))
        .collect()
}

/// Removes each argument that repeats an earlier key, and reports it as an error.
pub(crate) fn reject_duplicates(arguments: Vec<Argument>, errors: &mut Errors) -> Vec<Argument> {
    let mut unique_arguments: Vec<Argument> = Vec::new();
    for argument in arguments {
        if unique_arguments.iter().any(|previous| key::keys_equal(&previous.key, &argument.key)) {
            errors.add_error(&argument.key_tokens, &ConfigError::duplicate_setting(&argument.key, None).error);
        } else {
            unique_arguments.push(argument);
        }
    }
    unique_arguments
}

fn is_punct(token: &TokenTree, expected: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == expected)
}

fn to_token_stream(tokens: &[TokenTree]) -> TokenStream {
    tokens.iter().cloned().collect()
}

fn parse_argument(tokens: &[TokenTree], errors: &mut Errors) -> Option<Argument> {
    let (key_tokens, syntax) = split_key(tokens);
    let key = match syn::parse2::<Lit>(to_token_stream(key_tokens)) {
        // A string on its own is a value without a key.
        Ok(Lit::Str(_)) if matches!(syntax, ArgumentSyntax::KeyOnly) => None,
        Ok(Lit::Str(quoted_key)) => Some(quoted_key.value()),
        _ => parse_unquoted_key(key_tokens),
    };
    let Some(key) = key else {
        let help = "give each value a key, and separate the arguments with commas";
        errors.add_message(to_token_stream(tokens), "expected `key = value`", help);
        return None;
    };
    Some(Argument { key, key_tokens: to_token_stream(key_tokens), syntax })
}

/// Splits an argument into the tokens of its key and what follows them.
fn split_key(tokens: &[TokenTree]) -> (&[TokenTree], ArgumentSyntax) {
    if let Some(equals_index) = tokens.iter().position(|token| is_punct(token, '=')) {
        let syntax = match &tokens[equals_index + 1..] {
            [] => ArgumentSyntax::KeyOnly,
            value_tokens => ArgumentSyntax::Value(to_token_stream(value_tokens)),
        };
        return (&tokens[..equals_index], syntax);
    }
    match tokens {
        [key_tokens @ .., TokenTree::Group(group)] if group.delimiter() == Delimiter::Parenthesis => {
            (key_tokens, ArgumentSyntax::List(group.stream()))
        }
        _ => (tokens, ArgumentSyntax::KeyOnly),
    }
}

/// Parses identifiers that are separated by `.` or `-`.
fn parse_unquoted_key(tokens: &[TokenTree]) -> Option<String> {
    if tokens.len().is_multiple_of(2) {
        return None;
    }
    let parts = tokens.iter().enumerate().map(|(index, token)| match token {
        TokenTree::Ident(ident) if index % 2 == 0 => Some(ident.to_string().trim_start_matches("r#").to_owned()),
        _ if index % 2 == 1 && (is_punct(token, '.') || is_punct(token, '-')) => Some(token.to_string()),
        _ => None,
    });
    parts.collect()
}

impl Argument {
    /// Returns the tokens after `=`, or reports that the value is missing.
    pub(crate) fn require_value(&self, errors: &mut Errors) -> Option<&TokenStream> {
        let ArgumentSyntax::Value(tokens) = &self.syntax else {
            errors.add_message(
                &self.key_tokens,
                format_args!("`{}` needs a value", self.key),
                format_args!("write `{} = ...`", self.key),
            );
            return None;
        };
        Some(tokens)
    }

    /// Parses the value as a literal or an array of literals, or reports an error.
    pub(crate) fn parse_literal(&self, errors: &mut Errors) -> Option<LiteralArgument> {
        let tokens = self.require_value(errors)?;
        let expression = syn::parse2::<Expr>(tokens.clone());
        if let Ok(expression) = &expression
            && let Some(value) = format_literal(expression)
        {
            return Some(LiteralArgument { value, tokens: tokens.clone() });
        }
        let is_unquoted_string =
            tokens.clone().into_iter().count() == 1 && !tokens.to_string().contains(['[', '(', '"']);
        let help = match expression {
            _ if is_unquoted_string => &format!("put it in quotes: `\"{tokens}\"`"),
            Ok(Expr::Assign(_)) | Err(_) => "write a string, a number, `true`, `false` or a list, then a comma",
            Ok(_) => "values are checked at compile time; to read one at start-up, write `\"${VARIABLE}\"`",
        };
        errors.add_message(tokens, format_args!("the value of `{}` is not a literal", self.key), help);
        None
    }

    /// Parses the value as a Rust path, with or without quotes, or reports an error whose help shows `example`.
    pub(crate) fn parse_path(&self, example: &str, errors: &mut Errors) -> Option<Path> {
        let tokens = self.require_value(errors)?;
        let path = match syn::parse2::<Lit>(tokens.clone()) {
            Ok(Lit::Str(quoted_path)) => quoted_path.parse(),
            _ => syn::parse2(tokens.clone()),
        };
        if path.is_err() {
            errors.add_message(
                tokens,
                format_args!("the value of `{}` is not a path", self.key),
                format_args!("write it like `{} = {example}`", self.key),
            );
        }
        path.ok()
    }
}
