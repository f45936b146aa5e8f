//! `vramscope diff`.

use std::path::PathBuf;

use anyhow::Result;
use vramscope_analysis::diff::compare;

use super::files::read_trace;
use crate::output;

/// Show what grew between two runs, by part and by line
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vramscope diff before.trace after.trace")]
pub struct Args {
    /// The trace to compare against
    old: PathBuf,
    /// The trace of the later run
    new: PathBuf,
    /// Print JSON, with every stack that changed
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let diff = compare(&read_trace(&self.old)?, &read_trace(&self.new)?);
        output::print(&if self.json { output::json(&diff)? } else { vramscope_report::diff::text(&diff) })
    }
}
