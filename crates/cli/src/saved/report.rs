//! `vramscope report`.

use std::path::PathBuf;

use anyhow::Result;
use vramscope_analysis::summary::summarize;
use vramscope_report::summary::{self, Detail};

use super::files;
use crate::output;

/// Report on a saved trace
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vramscope report vramscope-train-4711.trace --format json")]
pub struct Args {
    /// A trace from `vramscope run`
    trace: PathBuf,
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        if let Some(path) = &self.output {
            files::check_destination(path, &[&self.trace])?;
        }
        let summary = summarize(&files::read_trace(&self.trace)?);
        let text = match self.format {
            Format::Text => summary::text(&summary, Detail::Full),
            Format::Json => output::json(&summary)?,
        };
        files::write(self.output.as_deref(), &text)
    }
}
