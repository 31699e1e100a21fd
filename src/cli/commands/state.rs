//! `JOB state [NAME] [--key KEY]` prints the state in the latest checkpoint as JSON Lines.

use std::io::{self, BufWriter, Write};

use clap::{Arg, Command};

use super::flags::{define_format_option, define_option};
use crate::cli::invocation::Invocation;
use crate::{Result, admin};

const OUTPUT_BUFFER_BYTES: usize = 64 << 10;

pub(super) fn define_command() -> Command {
    Command::new("state")
        .about("Print the state in the latest checkpoint as JSON Lines")
        .arg(Arg::new("NAME").help("Print only this operator, or only this operator/state"))
        .arg(define_option("key", "KEY", "Print only this key, written as a string or as JSON"))
        .arg(define_format_option().help("Accepted as by the other commands; the output is always JSON Lines"))
}

pub(super) fn execute_command(invocation: &Invocation<'_>) -> Result<()> {
    let job = invocation.load_program()?.plan()?;
    let mut writer = BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, StdoutWriter { is_pipe_closed: false });
    let result = admin::dump_state(&job, invocation.get_value("NAME"), invocation.get_value("key"), &mut writer)
        .and_then(|()| Ok(writer.flush()?));
    if writer.get_ref().is_pipe_closed { Ok(()) } else { result }
}

/// Writes to standard output and records whether the reader closed the pipe, as `head` does. That is not an error.
struct StdoutWriter {
    is_pipe_closed: bool,
}

impl Write for StdoutWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = io::stdout().write(bytes);
        self.is_pipe_closed |= result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        result
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
