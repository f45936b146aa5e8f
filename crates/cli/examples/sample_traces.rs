//! Writes the tests' made-up traces to a folder: `sample_traces FOLDER [RANKS]`.
//!
//! With RANKS, it writes that many ranks of one job instead, for timing `vramscope report FOLDER`.

#[path = "../tests/saved/samples.rs"]
mod samples;

use std::path::PathBuf;

use anyhow::{Context, Result};
use vramscope_trace::{Trace, encode};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = PathBuf::from(arguments.next().context("usage: sample_traces FOLDER [RANKS]")?);
    std::fs::create_dir_all(&folder)?;
    let write = |name: &str, trace: Trace| std::fs::write(folder.join(format!("{name}.trace")), encode(&trace));
    if let Some(count) = arguments.next() {
        let count = count.parse()?;
        return Ok((0..count).try_for_each(|rank| write(&format!("rank{rank}"), samples::busy_rank(rank, count)))?);
    }
    write("training", samples::training())?;
    write("markup", samples::markup())?;
    write("largest", samples::largest())?;
    write("empty", Trace::default())?;
    Ok(())
}
