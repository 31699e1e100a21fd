//! Parses the annotated function. Its body is kept as raw tokens, so that an incomplete body still expands in an IDE.

use proc_macro2::{Delimiter, Group, TokenStream};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, FnArg, Lifetime, ReturnType, Safety, Signature, Type, TypeReference, Visibility};

use crate::errors::Errors;

const SIGNATURE_HELP: &str = "write `fn main(job: &Job)` or `fn main(job: &Job, config: &Config)`";

/// The function that `#[stream_job]` is applied to.
pub(super) struct JobFunction {
    pub(super) attributes: Vec<Attribute>,
    pub(super) visibility: Visibility,
    pub(super) signature: Signature,
    pub(super) body: Group,
    /// The type that the first parameter references.
    pub(super) job_type: Option<Type>,
    /// The type that the second parameter references.
    pub(super) config_type: Option<Type>,
    /// Whether the signature is valid, so that generated code can call the function.
    pub(super) is_callable: bool,
}

/// Parses `item` and adds the errors in its signature to `errors`. Returns `None` if it is not a function.
pub(super) fn parse_function(item: TokenStream, errors: &mut Errors) -> Option<JobFunction> {
    let parser = |input: ParseStream<'_>| {
        Ok(JobFunction {
            attributes: input.call(Attribute::parse_outer)?,
            visibility: input.parse()?,
            signature: input.parse()?,
            body: input.parse()?,
            job_type: None,
            config_type: None,
            is_callable: false,
        })
    };
    let mut function = match parser.parse2(item) {
        Ok(function) if function.body.delimiter() != Delimiter::Bracket => function,
        _ => {
            errors.add_message(TokenStream::new(), "`#[stream_job]` can only be applied to a function", SIGNATURE_HELP);
            return None;
        }
    };
    let previous_error_count = errors.count();
    check_qualifiers(&function.signature, errors);
    parse_parameters(&mut function, errors);
    check_return_type(&function.signature, errors);
    function.is_callable = errors.count() == previous_error_count;
    Some(function)
}

fn check_qualifiers(signature: &Signature, errors: &mut Errors) {
    if let Some(token) = &signature.asyncness {
        let help = "remove `async`: the function only builds a plan, which the runtime then executes";
        errors.add_message(token, "a job's function cannot be `async`", help);
    }
    if let Safety::Unsafe(token) = &signature.safety {
        errors.add_message(token, "a job's function cannot be `unsafe`", "use `unsafe` blocks inside it");
    }
    if !signature.generics.params.is_empty() {
        let help = "use concrete types; the config has the lifetime `'static`";
        errors.add_message(&signature.generics, "a job's function cannot be generic", help);
    }
}

/// Rejects `impl Trait`. The compiler checks every other return type, through the trait `Outcome`.
fn check_return_type(signature: &Signature, errors: &mut Errors) {
    if let ReturnType::Type(_, ty) = &signature.output
        && matches!(**ty, Type::ImplTrait(_))
    {
        let help = "remove the return type, or make it a `Result`";
        errors.add_message(ty, "a job's function must return `()` or `Result<(), impl Display>`", help);
    }
}

/// Checks the parameters, sets `job_type` and `config_type`, and makes the reference to the config `'static`.
fn parse_parameters(function: &mut JobFunction, errors: &mut Errors) {
    if function.signature.inputs.is_empty() {
        let mut parentheses = Group::new(Delimiter::Parenthesis, TokenStream::new());
        parentheses.set_span(function.signature.paren_token.span.join());
        errors.add_message(parentheses, "a job's function must take `&Job`", SIGNATURE_HELP);
    }
    for (index, parameter) in function.signature.inputs.iter_mut().enumerate() {
        match (index, parameter) {
            (_, FnArg::Receiver(receiver)) => {
                errors.add_message(receiver, "a job's function cannot take `self`", SIGNATURE_HELP);
            }
            (0, FnArg::Typed(parameter)) => function.job_type = parse_job_type(&mut parameter.ty, errors),
            (1, FnArg::Typed(parameter)) => function.config_type = parse_config_type(&mut parameter.ty, errors),
            (_, FnArg::Typed(parameter)) => {
                let help = "make this parameter a field of the config";
                errors.add_message(parameter, "a job's function takes at most two parameters", help);
            }
        }
    }
}

fn parse_job_type(parameter_type: &mut Type, errors: &mut Errors) -> Option<Type> {
    let Some(reference) = as_shared_reference(parameter_type) else {
        errors.add_message(parameter_type, "a job's first parameter must be `&Job`", SIGNATURE_HELP);
        return None;
    };
    Some((*reference.elem).clone())
}

fn parse_config_type(parameter_type: &mut Type, errors: &mut Errors) -> Option<Type> {
    let Some(reference) = as_shared_reference(parameter_type) else {
        let config_type = match &*parameter_type {
            Type::Reference(mutable_reference) => mutable_reference.elem.to_token_stream(),
            owned_type => owned_type.to_token_stream(),
        };
        let help = format_args!("write `&{config_type}`; the reference is `'static`, so closures can capture it");
        errors.add_message(parameter_type, "a job's function must take its config by shared reference", help);
        return None;
    };
    reference.lifetime = Some(Lifetime::new("'static", reference.and_token.span));
    Some((*reference.elem).clone())
}

fn as_shared_reference(ty: &mut Type) -> Option<&mut TypeReference> {
    match ty {
        // `macro_rules!` wraps a `$ty` fragment in an invisible group.
        Type::Group(group) => as_shared_reference(&mut group.elem),
        Type::Reference(reference) if reference.mutability.is_none() => Some(reference),
        _ => None,
    }
}
