//! Opens traces, and writes results without harming one.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use vramscope_trace::{self as trace, Trace};

use crate::output;

pub fn read_trace(path: &Path) -> Result<Trace> {
    read(path, trace::read).with_context(|| format!("cannot read {}", path.display()))
}

fn read<T>(path: &Path, parse: fn(BufReader<File>) -> Result<T, trace::Error>) -> Result<T> {
    let mut file = BufReader::new(File::open(path)?);
    let advice = advice_for_foreign(file.fill_buf()?);
    parse(file).map_err(|error| match (&error, advice) {
        (trace::Error::Foreign, Some(advice)) => anyhow!("{error}; {advice}"),
        _ => error.into(),
    })
}

/// Names the files that people mistake for a trace.
fn advice_for_foreign(start: &[u8]) -> Option<&'static str> {
    match start.trim_ascii_start() {
        [b'{', ..] => Some(
            "it looks like JSON, such as `run --json` writes, which is already a report. Give the file that `run` \
             named on its \"Trace:\" line",
        ),
        [b'<', ..] => Some("it looks like an HTML report. Open it in a browser"),
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            Some("it is compressed. Unpack it first")
        }
        _ => None,
    }
}

/// Refuses a destination that is an input, or any other trace: `report -o *.trace` would otherwise eat the first.
pub fn check_destination(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<()> {
    if !path.is_file() {
        return Ok(());
    }
    let is_trace = File::open(path).is_ok_and(|file| {
        !matches!(trace::read_job(file), Err(trace::Error::Foreign | trace::Error::Empty | trace::Error::Io(_)))
    });
    let real = fs::canonicalize(path).ok();
    if is_trace || inputs.iter().any(|input| real.is_some() && fs::canonicalize(input).ok() == real) {
        bail!("-o {} would overwrite a trace; give another name", path.display());
    }
    Ok(())
}

/// Writes to the file, or to standard output if there is none or it is `-`.
pub fn write(destination: Option<&Path>, text: &str) -> Result<()> {
    match destination.filter(|&path| path != Path::new("-")) {
        Some(path) => fs::write(path, text).with_context(|| format!("cannot write {}", path.display())),
        None => output::print(text),
    }
}
