//! Writes to the standard streams, either of which may be closed.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use vramscope_report::terminal::printable;

/// Prints a command's result. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

pub fn json(value: &impl Serialize) -> Result<String> {
    Ok(escape_controls(&serde_json::to_string_pretty(value)?) + "\n")
}

/// JSON escapes only the first 32 control characters, and a terminal obeys others too. They occur only in strings.
fn escape_controls(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        if character >= ' ' && character.is_control() {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Writes to standard error. There is nowhere left to report a failure to do so.
pub fn aside(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Says something in vramscope's own name on standard error.
pub fn notice(message: &str) {
    let lines: Vec<String> = message.lines().map(printable).collect();
    aside(&format!("vramscope: {}\n", lines.join("\n")));
}
