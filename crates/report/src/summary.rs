//! The one-screen summary of a job.

use vramscope_analysis::size::{GIB, MIB, Size, grouped};
use vramscope_analysis::summary::{Device, Finding, Holder, NoteKind, Part, Process, ProcessDevice, Request, Summary};

use crate::terminal::{WIDTH, paragraph, printable};

/// How much to list. `run` is brief, as it follows the program's own output.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Full,
}

impl Detail {
    fn rows(self) -> usize {
        match self {
            Self::Brief => 3,
            Self::Full => 10,
        }
    }
}

pub fn text(summary: &Summary, detail: Detail) -> String {
    let mut out = format!("vramscope: {}\n\n", headline(summary));
    for device in &summary.devices {
        out += &gpu(summary, device, detail);
    }
    if summary.devices.is_empty() && summary.complete && summary.findings.is_empty() {
        out += "GPU    not used\n";
    }
    out += &host(summary, detail);
    out += &findings(&summary.findings, detail);
    // A scheduler's --mem is for a whole node, which one rank of many cannot speak for.
    let request = summary.request.filter(|_| summary.placement.rank_count <= Some(1));
    out.extend(request.map(|request| format!("\n{}", paragraph("Request: ", &request_text(&request)))));
    for note in &summary.notes {
        let lead = if note.kind == NoteKind::Incomplete { "Incomplete: " } else { "Note: " };
        out += &format!("\n{}", paragraph(lead, &note.message));
    }
    out
}

/// The command, and how and when it ended.
pub fn headline(summary: &Summary) -> String {
    let ending = match (summary.exit_code, summary.signal) {
        (Some(code), _) => format!("exited {code}"),
        (_, Some(signal)) => format!("was killed by signal {signal}"),
        _ => "was still running".into(),
    };
    format!("{} {ending} after {}", abridged(&summary.command.join(" "), 50), duration(summary.duration_ms))
}

/// What to ask a scheduler for, in the forms that it takes.
pub fn request_text(request: &Request) -> String {
    let parts = [
        Some(format!("a GPU with {}", Size(request.gpu_bytes))),
        request.ram_bytes.map(|bytes| format!("--mem={}M", bytes / MIB)),
        request.virtual_bytes.map(|bytes| format!("a virtual limit of {}G", bytes / GIB)),
    ];
    let basis = if request.is_lower_bound { "at least" } else { "the peaks plus 10%" };
    format!("{} ({basis})", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

pub fn duration(ms: u64) -> String {
    match ms / 1000 {
        0..120 => format!("{:.1} s", ms as f64 / 1000.0),
        seconds @ 120..7200 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// Makes text printable, and leaves out its middle if it is too long.
fn abridged(text: &str, most: usize) -> String {
    let text = printable(text);
    let count = text.chars().count();
    if count <= most {
        return text;
    }
    // The end of a frame has its file and line, and the end of a command its script.
    let (head, tail) = ((most - 3) / 2, (most - 2) / 2);
    text.chars().take(head).chain("...".chars()).chain(text.chars().skip(count - tail)).collect()
}

fn row(label: &str, bytes: u64, remark: &str) -> String {
    let line = format!("{label:<17}{:>9}   {}", Size(bytes), abridged(remark, WIDTH - 29));
    format!("{}\n", line.trim_end())
}

/// What the job could use of a GPU, and that in words.
pub(crate) fn capacity(summary: &Summary, device: &Device) -> Option<(u64, String)> {
    let bytes = summary.capacity(device)?;
    let is_card = device.total_bytes == Some(bytes);
    Some((bytes, if is_card { format!("of {}", Size(bytes)) } else { format!("of a {} limit", Size(bytes)) }))
}

fn gpu(summary: &Summary, device: &Device, detail: Detail) -> String {
    let title = format!("GPU {}  {}", device.number, printable(device.name.as_deref().unwrap_or(&device.uuid)));
    let bound = if device.exact { "" } else { "at least " };
    let capacity = capacity(summary, device).map(|(_, words)| format!(" {words}")).unwrap_or_default();
    let mut out = format!("{title:<29} peak {bound}{}{capacity}\n", Size(device.peak_bytes));
    let users = summary.users_of(device.index);
    let (shown, others) = users.split_at(users.len().min(if detail == Detail::Brief { 1 } else { 8 }));
    let name = |process: &Process| abridged(&process.command, 60);
    for (process, usage) in shown {
        if users.len() > 1 {
            out += &row(&format!("pid {}", process.pid), usage.peak_bytes, &name(process));
        }
        out += &ledger(device, usage, detail);
    }
    for (process, usage) in others.iter().take(detail.rows()) {
        out += &row(&format!("pid {}", process.pid), usage.peak_bytes, &name(process));
    }
    if others.len() > detail.rows() {
        out += &format!("and {} smaller processes\n", others.len() - detail.rows());
    }
    out
}

fn ledger(device: &Device, usage: &ProcessDevice, detail: Detail) -> String {
    let mut out = String::new();
    for (part, bytes) in usage.at_peak.largest_first() {
        let label = format!("  {}", part.label());
        out += &match part {
            Part::Allocations => allocations(&label, bytes, usage, detail),
            Part::KernelStacks => row(&label, bytes, &stacks_remark(device, usage)),
            Part::Rounding => row(&label, bytes, "the driver takes whole 2 MiB blocks"),
            Part::PoolCache => row(&label, bytes, "idle in the driver's pools"),
            Part::DeviceHeap => row(&label, bytes, "for malloc inside kernels"),
            Part::Code | Part::Context | Part::Unattributed => row(&label, bytes, ""),
        };
    }
    if usage.peak_spilled_bytes > 0 {
        out += &held_by("Spilled to RAM", usage.peak_spilled_bytes, &usage.spilled_holders, detail);
    }
    if let Some(bytes) = usage.peak_tensor_bytes {
        out += &held_by("Tensor peak", bytes, &usage.tensor_holders, detail);
    }
    out
}

fn stacks_remark(device: &Device, usage: &ProcessDevice) -> String {
    let threads = device.resident_threads.map(|threads| format!("reserved for {} threads", grouped(threads)));
    let holder = usage.holders.iter().find(|holder| holder.part == Part::KernelStacks);
    // Ordinary kernels regrow the block a little, and are not worth naming.
    let holder =
        holder.filter(|holder| device.resident_threads.is_none_or(|threads| holder.bytes / threads.max(1) > 2560));
    let kernel =
        holder.and_then(|holder| holder.kernel.as_ref()).map(|kernel| format!("grown by {}", abridged(kernel, 32)));
    threads.into_iter().chain(kernel).collect::<Vec<_>>().join(", ")
}

fn allocations(label: &str, bytes: u64, usage: &ProcessDevice, detail: Detail) -> String {
    let holders = || usage.holders.iter().filter(|holder| holder.part == Part::Allocations);
    let mut out = match usage.tensor_cache {
        Some(cache) => {
            let remark = format!(
                "PyTorch: {} of live tensors, {} of idle cache",
                Size(cache.live_bytes),
                Size(cache.idle_bytes)
            );
            row(label, bytes, &remark)
        }
        None => held_by(label, bytes, holders(), detail),
    };
    if usage.libraries.len() > 1 {
        let totals = usage
            .libraries
            .iter()
            .take(detail.rows() + 1)
            .map(|total| format!("{} {}", total.library, Size(total.bytes)));
        out += &paragraph("    by library: ", &totals.collect::<Vec<_>>().join(", "));
    }
    if let Some(library) = holders().find(|holder| holder.is_pool).and_then(|holder| holder.library.as_ref()) {
        out += &paragraph(
            "    ",
            &format!("{library}'s figure is its pool. How much of that its arrays use is not visible."),
        );
    }
    out
}

/// A figure and the places that hold it, on one line if one place holds nearly all.
fn held_by<'a>(label: &str, bytes: u64, holders: impl IntoIterator<Item = &'a Holder>, detail: Detail) -> String {
    let places = Holder::by_place(holders);
    match places.first() {
        Some((place, held)) if *held >= bytes - bytes / 100 => row(label, bytes, place),
        _ => {
            let rows = places
                .iter()
                .take(detail.rows())
                .filter(|(_, held)| *held >= bytes / 200)
                .map(|(place, held)| row("", *held, place));
            row(label, bytes, "") + &rows.collect::<String>()
        }
    }
}

fn host(summary: &Summary, detail: Detail) -> String {
    let mut out = String::new();
    let several = summary.processes.len() > 1;
    match summary.host.peak_resident_bytes {
        Some(bytes) if several => {
            out += &row("Host   resident", bytes, &format!("{} processes together, sampled", summary.processes.len()))
        }
        Some(bytes) => out += &row("Host   resident", bytes, if summary.host.exact { "" } else { "at least" }),
        None => out += "Host   resident    unknown\n",
    }
    let largest = |figure: fn(&Process) -> Option<u64>| summary.largest(figure).filter(|&(bytes, _)| bytes > 0);
    if let Some((bytes, process)) = largest(|process| process.host.peak_pinned_bytes.filter(|&bytes| bytes >= MIB)) {
        out += &held_by("       pinned", bytes, &process.host.pinned_holders, detail);
    }
    if let Some((bytes, _)) = largest(|process| process.host.peak_managed_bytes) {
        out += &row("       managed", bytes, "whether its pages are in RAM or on the GPU is not visible");
    }
    if let Some((bytes, process)) = largest(|process| process.host.peak_virtual_bytes) {
        out += &address_space(bytes, process, several, detail);
    }
    out
}

fn address_space(bytes: u64, process: &Process, several: bool, detail: Detail) -> String {
    let host = &process.host;
    let slimmed = host.peak_slimmed_bytes.filter(|&bytes| bytes > 0);
    let empty = host.empty_reservation_bytes.filter(|&empty| empty >= bytes / 10);
    let remarks = [
        host.peaks_are_lower_bounds.then(|| "at least".into()),
        several.then(|| format!("in pid {}", process.pid)),
        slimmed.map(|saved| format!("--slim saved {}", Size(saved))),
        empty.map(|empty| format!("{} is empty address space, not RAM", Size(empty))),
    ];
    let mut out = row("       virtual", bytes, &remarks.into_iter().flatten().collect::<Vec<_>>().join("; "));
    if slimmed.is_some() || detail == Detail::Full {
        out.extend(address_parts(process, bytes).iter().map(|(name, part)| row("", *part, name)));
    }
    out
}

/// The parts of an address space that are more than 1% of its peak, by name and largest first.
pub(crate) fn address_parts(process: &Process, peak_bytes: u64) -> Vec<(String, u64)> {
    let notable = process.host.address_space.iter().flatten().filter(|&(_, &part)| part > peak_bytes / 100);
    let mut parts = Vec::from_iter(notable.map(|(name, &part)| (name.replace('_', " ").replace("gpu", "GPU"), part)));
    parts.sort_by_key(|&(_, part)| std::cmp::Reverse(part));
    parts
}

/// Many processes often share a finding, so a brief report tells each kind once.
fn findings(findings: &[Finding], detail: Detail) -> String {
    let mut out = String::new();
    for (at, finding) in findings.iter().enumerate() {
        let alike =
            |other: &&Finding| detail == Detail::Brief && (other.kind, other.cause) == (finding.kind, finding.cause);
        if findings[..at].iter().any(|other| alike(&other)) {
            continue;
        }
        out += &format!("\n{}", paragraph("", &format!("{}: {}", finding.kind.label(), finding.message)));
        out.extend(finding.evidence.iter().map(|line| paragraph("  - ", line)));
        if let more @ 1.. = findings[at + 1..].iter().filter(alike).count() {
            out += &format!("  - and {more} more like it\n");
        }
        out += &paragraph("  Next: ", &finding.next_step);
    }
    out
}
