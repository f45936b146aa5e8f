//! `vramscope explain`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use vramscope_analysis::live::explain::Explanation;
use vramscope_analysis::maps;
use vramscope_report::live::explain;
use vramscope_report::terminal::WIDTH;
use vramscope_system::capture::Capture;

use super::Format;

#[derive(clap::Args)]
pub struct Args {
    /// A running process, or a file with its smaps, maps or `pmap -x` (- for standard input)
    #[arg(value_name = "PID|FILE")]
    subject: PathBuf,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let is_piped = self.subject == Path::new("-");
        let name = if is_piped { "standard input".into() } else { self.subject.to_string_lossy() };
        let explanation = match name.trim().parse() {
            Ok(pid) if self.subject.is_file() => {
                running(pid).with_context(|| format!("{name} is read as a PID (write ./{name} for the file)"))?
            }
            Ok(pid) => running(pid)?,
            Err(_) => {
                let capture = if is_piped { Capture::read(io::stdin().lock()) } else { Capture::open(&self.subject) };
                let capture = capture.with_context(|| format!("cannot read {name}"))?;
                let breakdown = maps::breakdown(&capture.text()).with_context(|| format!("cannot explain {name}"))?;
                Explanation::new(breakdown, None)
            }
        };
        self.format.print(&explanation, |explanation| explain::text(explanation, &name, WIDTH))?;
        Ok(ExitCode::SUCCESS)
    }
}

#[cfg(target_os = "linux")]
fn running(pid: u32) -> Result<Explanation> {
    Ok(vramscope_system::process::explain(pid)?)
}

#[cfg(not(target_os = "linux"))]
fn running(_pid: u32) -> Result<Explanation> {
    anyhow::bail!("explaining a running process works on Linux only; a saved file can be explained here")
}
