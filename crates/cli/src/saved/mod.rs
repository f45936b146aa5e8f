//! The commands that read saved traces.

mod files;
mod report;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Report(report::Args),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Report(args) => args.execute()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
