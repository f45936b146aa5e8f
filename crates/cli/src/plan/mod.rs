//! `vramscope plan`.

use std::process::ExitCode;

/// Say beforehand whether data fits a GPU
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        anyhow::bail!("plan is not available in this build")
    }
}
