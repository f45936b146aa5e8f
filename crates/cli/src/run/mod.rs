//! `vramscope run`.

mod paths;
mod placement;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use vramscope_analysis::size::Size;
use vramscope_analysis::summary::{FindingKind, Summary, summarize};
use vramscope_report::summary::{self, Detail};
use vramscope_report::terminal::printable;
use vramscope_trace::{Ending, Options};

use crate::args::Run;
use crate::output;
use crate::recording::{self, NotStarted, Recording, TraceFile};

/// The exit status of a job that succeeded, but passed `--fail-above`.
const ABOVE_THRESHOLD: u8 = 1;

/// A file that is ready to be written.
struct Destination {
    path: PathBuf,
    is_placeholder: bool,
}

impl Destination {
    /// A path that cannot work is a usage error. A full disk, or a default that fails, does not stop the job.
    fn prepare(namer: &paths::Namer, named: Option<&Path>, extension: &str) -> Result<Option<(Self, TraceFile)>> {
        let prepared = namer.path(named.unwrap_or(Path::new("")), extension).and_then(|(path, is_placeholder)| {
            let file = TraceFile::at(&path)?;
            Ok((Self { path, is_placeholder }, file))
        });
        let place = named.map_or("this folder".into(), |path| path.display().to_string());
        match prepared {
            Err(error)
                if named.is_none() || matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
            {
                output::notice(&format!("cannot write to {place}: {error}. The job runs without a .{extension} file"));
                Ok(None)
            }
            prepared => prepared.map(Some).with_context(|| format!("cannot write to {place}")),
        }
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.is_placeholder && self.path.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

pub fn execute(args: Run) -> Result<ExitCode> {
    let placement = placement::from_environment();
    let namer = paths::Namer::new(&args.command[0], &placement);
    let json = args.json.as_deref().map(|path| Destination::prepare(&namer, Some(path), "json")).transpose()?.flatten();
    let (trace, file) = Destination::prepare(&namer, args.output.as_deref(), "trace")?.unzip();
    let json_file = json.as_ref().map(|(_, file)| file);
    ensure!(json_file.is_none() || json_file != file.as_ref(), "-o and --json name the same file");
    let options = Options { slim: args.slim, spill: args.spill, limit_bytes: args.limit };
    let recorded = match (Recording { command: args.command, options, placement, file }).run(|_| {}) {
        Ok(recorded) => recorded,
        Err(error) => return not_started(error),
    };

    let summary = summarize(&recorded.trace);
    if let Some((Destination { path, .. }, _)) = &json
        && let Err(error) = std::fs::write(path, output::json(&summary)?)
    {
        output::notice(&format!("cannot save the report in {}: {error}", path.display()));
    }
    tell(
        &summary,
        trace.as_ref().filter(|trace| recorded.is_saved && trace.path.is_file()).map(|trace| trace.path.as_path()),
    );
    drop((json, trace));
    let objection = args
        .fail_above
        .and_then(|threshold| objection(&summary, threshold))
        .inspect(|objection| output::notice(objection));
    Ok(match recorded.ending {
        Ending::Exited(0) if objection.is_some() => ExitCode::from(ABOVE_THRESHOLD),
        ending => recording::end_like(ending),
    })
}

/// Exits as a shell does for a command that is missing or cannot be run.
pub fn not_started(error: anyhow::Error) -> Result<ExitCode> {
    let Some(NotStarted(cause)) = error.downcast_ref() else { return Err(error) };
    output::notice(&format!("{error:#}"));
    Ok(ExitCode::from(if cause.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}

/// Of many ranks, the first prints its summary, and the others one line if they ran out of memory.
fn tell(summary: &Summary, trace: Option<&Path>) {
    let quoted = |path: &Path| printable(&shlex::try_quote(&path.to_string_lossy()).unwrap_or_default());
    let placement = &summary.placement;
    if let Some(rank @ 1..) = placement.rank {
        let failure =
            summary.findings.iter().find(|finding| finding.kind == FindingKind::OutOfMemory && !summary.succeeded());
        failure
            .inspect(|finding| output::notice(&format!("rank {rank} on {}: {}", summary.host_name, finding.message)));
        return;
    }
    let mut text = summary::text(summary, Detail::Brief);
    if let Some(path) = trace {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        text += &match placement.rank_count {
            Some(count @ 2..) => {
                format!("\nThis is rank 0 of {count}. For all of them: vramscope report {}\n", quoted(folder))
            }
            _ => format!("\nTrace: {}   (vramscope report --format html)\n", quoted(path)),
        };
    }
    output::aside(&text);
}

/// A gate must not pass a job whose peak is unknown.
fn objection(summary: &Summary, threshold: u64) -> Option<String> {
    match summary.highest_device_peak().filter(|&peak| peak > threshold) {
        Some(peak) => Some(format!(
            "the peak of {} is {} above --fail-above {}",
            Size(peak),
            Size(peak - threshold),
            Size(threshold)
        )),
        None => (!summary.complete).then(|| "--fail-above cannot pass an incomplete report".into()),
    }
}
