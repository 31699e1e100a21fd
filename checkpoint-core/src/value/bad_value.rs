//! The error type of all value parsers.

use std::fmt::{self, Display};

use crate::key::find_closest_match;

/// The error for an invalid value: a message and an optional suggested fix.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadValue {
    /// Why the value is invalid.
    pub message: String,
    /// The allowed values, or the most likely fix.
    pub help: Option<String>,
}

impl BadValue {
    /// Creates an error without a suggested fix.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), help: None }
    }

    /// Sets the suggested fix.
    #[must_use]
    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    /// Creates the error for an `input` that is not one of `choices`, and suggests the closest choice.
    ///
    /// `description` says what is being chosen, such as "backend".
    pub fn unknown_choice(description: &str, input: &str, choices: &[&str]) -> Self {
        let allowed = format_choices(choices);
        let help = match find_closest_match(input, choices.iter().copied()) {
            Some(suggestion) if choices.len() == 1 => format!("did you mean `{suggestion}`?"),
            Some(suggestion) => format!("did you mean `{suggestion}`? Use {allowed}"),
            None => format!("use {allowed}"),
        };
        Self::new(format_args!("unknown {description} `{input}`")).help(help)
    }
}

impl Display for BadValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        if let Some(help) = &self.help {
            write!(formatter, "; {help}")?;
        }
        Ok(())
    }
}

impl std::error::Error for BadValue {}

/// Formats `choices` as "`a`, `b` or `c`".
pub(crate) fn format_choices(choices: &[impl Display]) -> String {
    let quoted: Vec<String> = choices.iter().map(|choice| format!("`{choice}`")).collect();
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}
