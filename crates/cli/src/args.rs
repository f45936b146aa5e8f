//! The arguments of the commands that start a program. They are known on every system, though they run only on Linux.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use vramscope_model::size::{self, MIB};

/// Run a program, and say where its memory went
#[derive(clap::Args)]
#[command(after_help = "Examples:
  vramscope run -- python train.py
  vramscope run --limit 16GiB --spill -- ./solver input.dat")]
pub struct Run {
    /// Save the trace as this file, or in this folder [default: a new file here]
    #[arg(short, long, value_name = "TRACE")]
    pub output: Option<PathBuf>,
    /// Also save the report as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Remove CUDA's empty address-space reservations, so that the program runs under `ulimit -v`
    #[arg(long)]
    pub slim: bool,
    /// Make each GPU act as a card of this size
    #[arg(long, value_name = "SIZE", value_parser = card_size)]
    pub limit: Option<u64>,
    /// Page data between the GPU and RAM when it does not fit the card or the limit
    #[arg(long)]
    pub spill: bool,
    /// Exit 1 if the program succeeds but its peak on any GPU is above this size
    #[arg(long, value_name = "SIZE", value_parser = card_size)]
    pub fail_above: Option<u64>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

/// Find the smallest GPU that a command succeeds on
///
/// The command is run about 3 to 15 times, under shrinking limits, with no input and with its output hidden.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vramscope need -- python train.py --steps 20")]
pub struct Need {
    /// Print the answer as JSON
    #[arg(long)]
    pub json: bool,
    /// Run the command with `run --slim`
    #[arg(long)]
    pub slim: bool,
    /// End any run that takes longer, as in 90s, 10m or 2h [default: judged from the first run, which has none]
    #[arg(long, value_name = "TIME", value_parser = timeout)]
    pub timeout: Option<Duration>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

/// Show a report, from your GPU or from a recorded run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vramscope demo")]
pub struct Demo {
    /// Be the workload
    #[arg(long, hide = true)]
    pub workload: bool,
}

/// A bare number is bytes, so `--limit 16` is a slip, and no card is that small.
fn card_size(text: &str) -> Result<u64, String> {
    match size::parse(text).map_err(|error| error.to_string())? {
        bytes @ ..MIB => Err(format!("that is {bytes} bytes, and the least is 1 MiB; add a unit, as in 16GiB")),
        bytes => Ok(bytes),
    }
}

/// A bare number is seconds, as it is for `timeout` and `sleep`.
fn timeout(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit_seconds = match &text[number.len()..] {
        "" | "s" | "sec" | "secs" | "second" | "seconds" => Some(1.0),
        "m" | "min" | "mins" | "minute" | "minutes" => Some(60.0),
        "h" | "hr" | "hour" | "hours" => Some(3600.0),
        "d" | "day" | "days" => Some(86_400.0),
        _ => None,
    };
    let (Ok(number), Some(unit_seconds)) = (number.trim().parse::<f64>(), unit_seconds) else {
        return Err("give one number and a unit, as in 90s, 10m or 1.5h".into());
    };
    match Duration::try_from_secs_f64(number * unit_seconds) {
        Ok(time) if time >= Duration::from_secs(1) => Ok(time),
        _ => Err("that is out of range; the least is 1s".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeouts_as_people_type_them() {
        for text in ["90", "90s", " 90 S ", "1.5m", "1.5 min", "0.025h"] {
            assert_eq!(timeout(text), Ok(Duration::from_secs(90)), "{text}");
        }
        for text in ["", "0", "-5", "inf", "90ms", "1:30", "1h30m"] {
            assert!(timeout(text).is_err(), "{text}");
        }
    }
}
