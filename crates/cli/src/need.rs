//! `vramscope need`.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::process::{ExitCode, Stdio};

use anyhow::{Result, bail};
use vramscope_analysis::need::{Search, Trial, Verdict};
use vramscope_analysis::summary::{Summary, summarize};
use vramscope_report::need as text;
use vramscope_trace::{Ending, Options};

use crate::args::Need;
use crate::output;
use crate::recording::{self, Recording};

/// The exit status when the command's own failures leave no answer.
const NO_ANSWER: u8 = 1;
const OUTPUT_SHOWN_BYTES: u64 = 2000;

pub fn execute(args: Need) -> Result<ExitCode> {
    output::notice(
        "this runs the command again and again, about 3 to 12 times, under shrinking GPU limits.\n\
         Whatever it writes is written each time. It gets no input, and its output is hidden.",
    );
    let mut search = Search::default();
    let mut log = tempfile::tempfile()?;
    while let Some(limit_bytes) = search.next_limit() {
        output::aside(&text::attempt(search.trials.len() + 1, limit_bytes));
        log = tempfile::tempfile()?;
        let summary = match attempt(&args, limit_bytes, &log) {
            Ok(Ok(summary)) => summary,
            Ok(Err(signal)) => return Ok(recording::end_like(Ending::Signalled(signal))),
            Err(error) => return crate::run::not_started(error),
        };
        let trial = Trial::judge(limit_bytes, &summary);
        output::aside(&text::result(&trial));
        if trial.verdict == Verdict::Unmeasured {
            let notes: Vec<&str> = summary.notes.iter().map(|note| note.message.as_str()).collect();
            bail!(
                "the command's GPU use could not be measured. {}",
                if notes.is_empty() { "It used no GPU.".into() } else { notes.join(" ") }
            );
        }
        search.add(trial);
    }
    let answer = search.answer();
    if answer.need_bytes.is_none() {
        show_end_of(log)?;
    }
    output::print(&if args.json { output::json(&answer)? } else { text::answer(&answer) })?;
    Ok(if answer.need_bytes.is_some() { ExitCode::SUCCESS } else { ExitCode::from(NO_ANSWER) })
}

/// The inner error is a signal that asked us to stop.
fn attempt(args: &Need, limit_bytes: Option<u64>, log: &File) -> Result<Result<Summary, i32>> {
    let options = Options { slim: args.slim, spill: false, limit_bytes };
    let (stdout, stderr) = (log.try_clone()?, log.try_clone()?);
    let recording = Recording { command: args.command.clone(), options, placement: Default::default(), file: None };
    let recorded = recording.run(|command| _ = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr))?;
    Ok(recorded.stop_signal.map_or_else(|| Ok(summarize(&recorded.trace)), Err))
}

fn show_end_of(mut log: File) -> Result<()> {
    let mut end = Vec::new();
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(OUTPUT_SHOWN_BYTES)))?;
    if log.take(OUTPUT_SHOWN_BYTES).read_to_end(&mut end)? > 0 {
        output::notice(&format!("the last run's output ended with:\n{}", String::from_utf8_lossy(&end)));
    }
    Ok(())
}
