//! `vramscope run`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use vramscope_analysis::gate;
use vramscope_analysis::summary::{FindingKind, Summary, summarize};
use vramscope_recorder::{NamedOutputs, Outputs, Recorded};
use vramscope_report::summary::Detail;
use vramscope_report::terminal::printable;
use vramscope_trace::{Ending, Options};

use crate::args::Run;
use crate::{job, output, source_lines};

/// The exit status of a job that succeeded, but passed `--fail-above`.
const ABOVE_THRESHOLD: u8 = 1;

pub fn execute(args: Run) -> Result<ExitCode> {
    let outputs = Outputs::prepare(NamedOutputs { trace: args.output, json: args.json }, &args.command, job::show)?;
    let options = Options { slim: args.slim, spill: args.spill, paging: args.spill, limit_bytes: args.limit };
    let recorded = match job::recording(args.command, options).run_into(&outputs) {
        Ok(recorded) => recorded,
        Err(error) => return job::not_started(error),
    };

    let summary = summarize(&recorded.trace);
    if outputs.wants_json() {
        outputs.save_json(&output::json(&summary)?);
    }
    // Many ranks share one log, so only the first prints its summary.
    match summary.placement.rank {
        None | Some(0) => print_summary(&summary, &recorded, &outputs),
        Some(rank) => print_if_out_of_memory(&summary, rank),
    }
    // `end_like` may not return.
    drop(outputs);

    if let Some(threshold) = args.fail_above
        && let Some(objection) = gate::objection(&summary, threshold)
    {
        output::notice(&objection.to_string());
        if recorded.ending == Ending::Exited(0) {
            return Ok(ExitCode::from(ABOVE_THRESHOLD));
        }
    }
    Ok(vramscope_recorder::end_like(recorded.ending))
}

fn print_summary(summary: &Summary, recorded: &Recorded, outputs: &Outputs) {
    if let Some(kept) = outputs.kept_trace() {
        output::notice(&format!("the earlier attempt's trace is kept as {}", kept.display()));
    }
    let mut text = source_lines::summary_text(summary, Detail::Brief);
    if let Some(trace) = outputs.trace_path()
        && recorded.is_saved
        && trace.is_file()
    {
        text += &how_to_see_more(trace, summary);
    }
    output::aside(&text);
}

fn how_to_see_more(trace: &Path, summary: &Summary) -> String {
    let placement = &summary.placement;
    let folder = match trace.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => quoted(folder),
        _ => ".".into(),
    };
    let destination = page_option(trace);
    let trace = quoted(trace);
    match placement.rank_count {
        Some(count @ 2..) => format!("\nThis is rank 0 of {count}. For all of them: vramscope report {folder}\n"),
        None if placement.rank.is_some() => {
            format!("\nTrace: {trace}\nThis is rank 0. For all the ranks: vramscope report {folder}\n")
        }
        _ => format!("\nFor the timeline and every line:\n  vramscope report {trace} --format html{destination}\n"),
    }
}

/// `report` writes the page beside the trace, but not over an earlier one. Then the command must give a free name.
fn page_option(trace: &Path) -> String {
    let is_free = |page: &Path| page.symlink_metadata().is_err();
    if is_free(&trace.with_extension("html")) {
        return String::new();
    }
    let mut pages = (2_u32..).map(|number| trace.with_extension(format!("{number}.html")));
    pages.find(|page| is_free(page)).map(|page| format!(" -o {}", quoted(&page))).unwrap_or_default()
}

/// As it can be pasted into a shell.
fn quoted(path: &Path) -> String {
    // It would be taken for an option.
    let path = if path.to_string_lossy().starts_with('-') { &Path::new(".").join(path) } else { path };
    printable(&shlex::try_quote(&path.to_string_lossy()).unwrap_or_default())
}

fn print_if_out_of_memory(summary: &Summary, rank: u32) {
    if summary.succeeded() {
        return;
    }
    if let Some(finding) = summary.findings.iter().find(|finding| finding.kind == FindingKind::OutOfMemory) {
        output::notice(&format!("rank {rank} on {}: {}", summary.host_name, finding.message));
    }
}
