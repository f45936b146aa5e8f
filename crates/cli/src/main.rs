//! The `vramscope` command.

mod live;
mod output;
mod plan;
mod saved;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The exit status for a usage error or unreadable input.
const USAGE_ERROR: u8 = 2;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Live(live::Command),
    #[command(flatten)]
    Saved(saved::Command),
    Plan(plan::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Live(command) => command.execute(),
        Command::Saved(command) => command.execute(),
        Command::Plan(args) => args.execute(),
    };
    outcome.unwrap_or_else(|error| {
        output::notice(&format!("{error:#}"));
        ExitCode::from(USAGE_ERROR)
    })
}
