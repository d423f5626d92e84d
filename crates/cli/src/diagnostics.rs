//! Messages on standard error. Each is one line, whatever a file name or a tag contains.

use std::fmt::Display;
use std::io::Write;

pub fn print_error(error: &anyhow::Error) {
    print_message(format_args!("{error:#}"));
}

pub fn print_warning(message: impl Display) {
    print_message(format_args!("warning: {message}"));
}

pub fn print_message(message: impl Display) {
    let line = message.to_string().replace(char::is_control, " ");
    // `eprintln!` would panic, and end the run, if the terminal has been closed.
    _ = writeln!(std::io::stderr(), "wienerdenoise: {line}");
}
