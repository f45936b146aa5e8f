//! What a report lacks, and how far its figures can be trusted.

use serde::Serialize;
use vramscope_trace::{Coverage, Gap, Job, Process};

use super::frames::file_name;
use super::{Part, Summary};
use crate::size::{MIB, Size, grouped};

#[derive(Clone, Debug, Serialize)]
pub struct Note {
    pub kind: NoteKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// GPU use may be missing from the report.
    Incomplete,
    /// Some figures are estimates or lower bounds.
    Inexact,
    Remark,
}

/// Programs that hand the work to a process that is not their child, and the order of commands that works.
const LAUNCHERS: [(&[&str], &str); 3] = [
    (&["sbatch", "qsub", "bsub"], "`vramscope run -- PROGRAM` inside the batch script"),
    (&["docker", "podman"], "docker run -v /PATH/TO/vramscope:/vramscope [OPTIONS] IMAGE /vramscope run -- PROGRAM"),
    (&["apptainer", "singularity"], "apptainer exec --nv IMAGE vramscope run -- PROGRAM"),
];

pub(super) fn all(job: &Job, summary: &Summary) -> Vec<Note> {
    let kinds = [
        (NoteKind::Incomplete, omissions(job)),
        (NoteKind::Inexact, approximations(job, summary)),
        (NoteKind::Remark, remarks(job)),
    ];
    kinds
        .into_iter()
        .flat_map(|(kind, messages)| messages.into_iter().map(move |message| Note { kind, message }))
        .collect()
}

fn program(process: &Process) -> &str {
    file_name(process.command.split(' ').next().unwrap_or_default())
}

/// Names the first process that passes `test`, and counts the others.
fn name_those(job: &Job, test: impl Fn(&Process) -> bool) -> Option<String> {
    let mut those = job.processes.iter().filter(|process| test(process));
    let first = those.next()?;
    let others = match those.count() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    Some(format!("{} (pid {}){others}", program(first), first.pid))
}

fn omissions(job: &Job) -> Vec<String> {
    let mut messages: Vec<String> = job
        .gaps
        .iter()
        .map(|gap| match gap {
            Gap::NotRecorded(reason) => format!("The program ran unrecorded: {reason}."),
            Gap::ProcessesLost(count) => format!("{count} processes were not recorded, because too many ran at once."),
            Gap::Unreadable(section) => format!("The trace is cut off or damaged: its {section} section is missing."),
        })
        .collect();
    if job.ending.is_none() {
        messages.push(
            "The trace stops before the job did: it is still running, or vramscope was killed or could not write."
                .into(),
        );
    } else if let Some(who) = name_those(job, |process| process.ended_ms.is_none() && !process.devices.is_empty()) {
        messages.push(format!("{who} still used a GPU when the command ended. The figures stop there."));
    }
    if let Some(who) = name_those(job, |process| process.coverage == Coverage::Broken) {
        messages.push(format!("Recording stopped early in {who}. The program went on."));
    }
    const WHY: &str = "it is static, changed user, cleared LD_PRELOAD, runs under another vramscope, or loads the \
                       driver with RTLD_DEEPBIND or dlmopen";
    if let Some(who) = name_those(job, |process| process.coverage == Coverage::Escaped) {
        messages.push(format!(
            "{who} used CUDA out of the hook's sight: {WHY}. Any GPU figure for it is sampled from NVML, \
             and may miss the peak."
        ));
    } else if job.gpus.is_empty()
        && let Some(who) = name_those(job, |process| process.coverage == Coverage::Unhooked)
    {
        messages.push(format!(
            "Whether {who} used a GPU is unknown. \
         It ran without the hook: it is static or setuid, or LD_PRELOAD was cleared."
        ));
    }
    messages.extend(misplaced_launcher(job));
    messages
}

fn misplaced_launcher(job: &Job) -> Option<String> {
    let command = job.command.first().map(|path| file_name(path));
    let programs: Vec<&str> = command.into_iter().chain(job.processes.iter().map(program)).collect();
    let find = |names: &[&str]| programs.iter().copied().find(|name| names.contains(name));
    let across_hosts = find(&["mpirun", "mpiexec"]).filter(|_| find(&["ssh", "rsh", "srun"]).is_some());
    let (name, order) = match across_hosts.or_else(|| find(&["srun"])) {
        Some(name) => (name, format!("{name} [OPTIONS] vramscope run -- PROGRAM")),
        // A job that was seen at work may well use these for something else.
        None if job.gpus.is_empty() => {
            LAUNCHERS.iter().find_map(|&(names, order)| Some((find(names)?, order.into())))?
        }
        None => return None,
    };
    Some(format!("{name} starts its work elsewhere, and only what ran under vramscope is counted. Use: {order}"))
}

fn approximations(job: &Job, summary: &Summary) -> Vec<String> {
    let mut messages = Vec::new();
    let hooked =
        || summary.usages().filter(|(process, _)| process.coverage != Coverage::Escaped).map(|(_, usage)| usage);
    if let Some(usage) = hooked().find(|usage| !usage.exact) {
        let rest = match usage.nvml_difference_bytes {
            Some(_) => "are sampled from NVML and shown as unattributed",
            None => "are unknown, so the peak is a lower bound",
        };
        messages.push(format!(
            "This driver's own blocks cannot be read (that needs version 535 or later, outside WSL). Allocations are \
             exact; context, kernel stacks, code and rounding {rest}."
        ));
    }
    if let Some(shortfall) = hooked().filter_map(|usage| usage.nvml_difference_bytes).min().filter(|&bytes| bytes < 0) {
        messages
            .push(format!("NVML showed {} less than the driver's blocks add up to.", Size(shortfall.unsigned_abs())));
    }
    let unattributed = |usage: &super::ProcessDevice| usage.at_peak.bytes(Part::Unattributed);
    if let Some(bytes) = hooked().filter(|usage| usage.exact).map(unattributed).max().filter(|&bytes| bytes > 32 * MIB)
    {
        messages.push(format!(
            "{} was taken outside the CUDA calls that vramscope follows, such as by a graphics API \
             or a library loaded with RTLD_DEEPBIND.",
            Size(bytes)
        ));
    }
    let lost: u64 = job.processes.iter().map(|process| process.lost_stacks).fold(0, u64::saturating_add);
    if lost > 0 {
        messages.push(format!(
            "The table of call stacks filled up. {} calls are counted, but have no stack.",
            grouped(lost)
        ));
    }
    messages
}

fn remarks(job: &Job) -> Vec<String> {
    let mut messages = Vec::new();
    let any = |test: fn(&Process) -> bool| job.processes.iter().any(test);
    if job.options.limit_bytes.is_some() && any(|process| process.host.peak_managed_bytes > 0) {
        messages.push("The program used managed memory, which escapes --limit.".into());
    }
    if any(|process| process.spill.unsupported) {
        messages.push("This driver cannot back device addresses with host memory, so --spill did nothing.".into());
    }
    if any(|process| process.spill.refused_exports > 0) {
        messages.push("The program tried to share spilled memory with another process, which cannot work.".into());
    } else if any(|process| process.devices.iter().any(|usage| usage.peak_spilled_bytes > 0)) {
        messages.push(
            "Spilled memory is slower and cannot be swapped. IPC, peer access and GPUDirect do not work on it.".into(),
        );
    }
    if let Some(bytes) =
        job.processes.iter().map(|process| process.host.unslimmed_bytes).max().filter(|&bytes| bytes > 0)
    {
        messages.push(format!(
            "--slim left {} of reservations real, where it could not show that removing them was safe.",
            Size(bytes)
        ));
    }
    if let Some(version) = job.processes.iter().find_map(|process| process.unknown_python.as_deref()) {
        messages.push(format!("Stacks are native only: Python {version} is not CPython 3.10 to 3.14 with the GIL."));
    }
    if job.omitted_processes > 0 {
        messages.push(format!("The {} smallest processes are not listed.", grouped(job.omitted_processes)));
    }
    messages
}
