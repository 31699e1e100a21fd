//! [`Program::main`] executes the command line of the process and maps the result to an exit code.

use std::cell::RefCell;
use std::process::ExitCode;

use super::logging;
use super::output::print_text;
use super::parser::{Action, parse_arguments};
use super::program::Program;
use crate::{ErrorKind, Result};

/// The state through which [`Program::of`] obtains the program that an annotated function builds.
enum Capture {
    Inactive,
    Requested,
    Captured(Box<Program>),
}

thread_local! {
    static CAPTURE: RefCell<Capture> = const { RefCell::new(Capture::Inactive) };
}

impl Program {
    /// Returns the program that `function`, which is annotated with `#[stream_job]`, builds. The program is not run.
    ///
    /// # Panics
    /// If `function` does not call [`main`](Self::main). Every annotated function does.
    pub fn of(function: fn() -> ExitCode) -> Self {
        CAPTURE.set(Capture::Requested);
        let _ = function();
        match CAPTURE.replace(Capture::Inactive) {
            Capture::Captured(program) => *program,
            _ => panic!("`Program::of` takes a function under `#[stream_job]`"),
        }
    }

    /// Executes the command line of the current process and returns the exit code.
    pub fn main(self) -> ExitCode {
        if CAPTURE.with_borrow(|capture| !matches!(capture, Capture::Inactive)) {
            CAPTURE.set(Capture::Captured(Box::new(self)));
            return ExitCode::SUCCESS;
        }
        logging::init_logging();
        let Err(error) = self.execute_command_line() else { return ExitCode::SUCCESS };
        logging::print_fatal_error(&error);
        ExitCode::from(match error.kind() {
            ErrorKind::Settings => 2,
            ErrorKind::Fenced => 3,
            _ => 1,
        })
    }

    fn execute_command_line(&self) -> Result<()> {
        match parse_arguments(self, std::env::args_os())? {
            Action::Print(text) => print_text(&text),
            Action::Execute(execute, invocation) => execute(&invocation),
        }
    }
}
