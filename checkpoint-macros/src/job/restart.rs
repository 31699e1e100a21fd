//! Parses `restart = fixed_delay(attempts = 3, delay = "60s")`, and generates the `RestartStrategy` expression for it.

use std::time::Duration;

use checkpoint_core::{BadValue, ConfigError, RestartStrategy};
use proc_macro2::{Literal, Span, TokenStream};
use quote::quote;
use syn::LitStr;
use syn::spanned::Spanned;

use crate::arguments::{Argument, ArgumentSyntax, parse_arguments};
use crate::codegen::quote_option;
use crate::errors::Errors;
use crate::literals::LiteralArgument;

/// Parses the `restart` argument, whose value is a string, a strategy name, or a call with named arguments.
pub(super) fn parse_restart_strategy(argument: &Argument, errors: &mut Errors) -> Option<(RestartStrategy, Span)> {
    let tokens = match &argument.syntax {
        ArgumentSyntax::List(tokens) => tokens,
        _ => argument.require_value(errors)?,
    };
    if let Ok(string) = syn::parse2::<LitStr>(tokens.clone()) {
        return match string.value().parse() {
            Ok(strategy) => Some((strategy, tokens.span())),
            Err(error) => {
                add_restart_error(tokens, error, errors);
                None
            }
        };
    }
    // The generic syntax errors are discarded in favor of the more specific one below.
    let strategy = match parse_arguments(tokens.clone(), &mut Errors::default()).as_slice() {
        [call @ Argument { syntax: ArgumentSyntax::KeyOnly, .. }] => build_strategy(call, &[], errors),
        [call @ Argument { syntax: ArgumentSyntax::List(list), .. }] => {
            build_strategy(call, &parse_arguments(list.clone(), errors), errors)
        }
        _ => {
            let error_tokens = if tokens.is_empty() { &argument.key_tokens } else { tokens };
            let help = r#"write it like `restart = fixed_delay(attempts = 3, delay = "60s")`"#;
            errors.add_message(error_tokens, "expected a restart strategy", help);
            None
        }
    };
    Some((strategy?, tokens.span()))
}

/// Builds the strategy that the key of `call` names, from its `arguments`.
fn build_strategy(call: &Argument, arguments: &[Argument], errors: &mut Errors) -> Option<RestartStrategy> {
    let literals: Vec<(&Argument, LiteralArgument)> =
        arguments.iter().filter_map(|argument| Some((argument, argument.parse_literal(errors)?))).collect();
    let pairs: Vec<(&str, &str)> =
        literals.iter().map(|(argument, literal)| (argument.key.as_str(), literal.value.as_str())).collect();
    let argument_errors = match RestartStrategy::from_parts(&call.key, &pairs) {
        Ok(strategy) => return Some(strategy),
        Err(argument_errors) => argument_errors,
    };
    let valid_keys =
        RestartStrategy::from_parts(&call.key, &[]).map(|strategy| strategy.argument_names()).unwrap_or_default();
    for (argument_index, error) in argument_errors {
        // The error points at an unknown strategy name, at an unknown or duplicate key, or else at the value.
        let error_tokens = argument_index.map_or(&call.key_tokens, |index| {
            let (argument, literal) = &literals[index];
            let is_duplicate = pairs[..index].iter().any(|&(previous_key, _)| previous_key == argument.key);
            let is_key_valid = valid_keys.contains(&argument.key.as_str()) && !is_duplicate;
            if is_key_valid { &literal.tokens } else { &argument.key_tokens }
        });
        add_restart_error(error_tokens, error, errors);
    }
    None
}

fn add_restart_error(tokens: &TokenStream, error: BadValue, errors: &mut Errors) {
    errors.add_error(tokens, &ConfigError::invalid_value("restart", None, error).error);
}

/// Generates an expression for `strategy`: a constructor call if one is equivalent, and otherwise a struct expression.
pub(super) fn expand_restart_strategy(settings_module: &TokenStream, strategy: RestartStrategy) -> TokenStream {
    let expression = match strategy {
        RestartStrategy::None => quote!(None),
        RestartStrategy::FixedDelay { attempts, delay, reset_after } => {
            let has_default_options = strategy == RestartStrategy::fixed_delay(attempts, delay);
            let attempts = Literal::u32_unsuffixed(attempts);
            let delay = quote_duration(delay);
            if has_default_options {
                quote!(fixed_delay(#attempts, #delay))
            } else {
                let reset_after = quote_option(reset_after.map(quote_duration));
                quote!(FixedDelay { attempts: #attempts, delay: #delay, reset_after: #reset_after })
            }
        }
        RestartStrategy::FailureRate { failures, within, delay } => {
            let failures = Literal::u32_unsuffixed(failures);
            let within = quote_duration(within);
            let delay = quote_duration(delay);
            quote!(failure_rate(#failures, #within, #delay))
        }
        RestartStrategy::ExponentialDelay { initial, max, multiplier, jitter, reset_after, attempts } => {
            let has_default_options = strategy == RestartStrategy::exponential_delay(initial, max);
            let initial = quote_duration(initial);
            let max = quote_duration(max);
            if has_default_options {
                quote!(exponential_delay(#initial, #max))
            } else {
                let reset_after = quote_option(reset_after.map(quote_duration));
                let attempts = quote_option(attempts);
                quote! {
                    ExponentialDelay {
                        initial: #initial,
                        max: #max,
                        multiplier: #multiplier,
                        jitter: #jitter,
                        reset_after: #reset_after,
                        attempts: #attempts
                    }
                }
            }
        }
    };
    quote!(#settings_module::RestartStrategy::#expression)
}

fn quote_duration(duration: Duration) -> TokenStream {
    let seconds = Literal::u64_unsuffixed(duration.as_secs());
    match duration.subsec_nanos() {
        0 => quote!(::core::time::Duration::from_secs(#seconds)),
        nanos => quote!(::core::time::Duration::new(#seconds, #nanos)),
    }
}
