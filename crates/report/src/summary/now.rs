//! The report of a running job, for `report --now` and `top`.

use vramscope_analysis::summary::now::{Ceiling, DeviceNow, Forecast, GrownLine, Holding, Present};
use vramscope_analysis::summary::{Finding, FindingKind, Holder, NoteKind, Process, ProcessDevice};
use vramscope_analysis::sums::total;
use vramscope_model::size::{MIB, Size};
use vramscope_model::{Part, Role};

use super::phrases::of_capacity;
use super::rows::{Detail, REMARK_COLUMN, SourceText, abridged, held_by, row};
use super::{findings, framework, paging};
use crate::live::wrapped;
use crate::table::Align::{Left, Right};
use crate::table::Table;
use crate::terminal::{WIDTH, paragraph, printable};
use crate::words::plural;

const COMMAND_WIDTH: usize = 50;
const LEAST_SHOWN: u64 = MIB;

/// What to show of a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Focus {
    WholeJob,
    /// Its own holders in short lists, for a screen of this width. The estimate is still that for the whole job.
    Process {
        pid: u32,
        width: usize,
    },
}

impl Focus {
    fn includes(self, pid: u32) -> bool {
        match self {
            Self::WholeJob => true,
            Self::Process { pid: own, .. } => pid == own,
        }
    }

    fn prose(self, lead: &str, text: &str) -> String {
        match self {
            Self::WholeJob => paragraph(lead, text),
            Self::Process { width, .. } => wrapped(&format!("{lead}{text}"), width).join("\n") + "\n",
        }
    }

    fn detail(self) -> Detail {
        if self == Self::WholeJob { Detail::Full } else { Detail::Brief }
    }
}

pub fn text(present: &Present, focus: Focus, source: SourceText) -> String {
    let summary = &present.summary;
    let is_shown = |device: &&DeviceNow| {
        focus == Focus::WholeJob || device.processes.iter().any(|process| focus.includes(process.pid))
    };
    let devices = Vec::from_iter(present.now.devices.iter().filter(is_shown));

    let command = abridged(&summary.command.join(" "), COMMAND_WIDTH);
    let mut out = format!("vramscope: {command} has run for {}\n", roughly(summary.duration_ms / 1000));
    if devices.is_empty() {
        out += "\nNo GPU has been seen in use so far.\n";
    }
    for device in &devices {
        out += &format!("\n{}", gpu_section(present, device, focus, source));
    }
    out += &host_section(present, focus);
    if focus == Focus::WholeJob {
        out += &paging::section(summary, Detail::Full, source);
    }
    if !devices.is_empty() {
        out += &format!("\n{}", grown_section(present, focus, source));
    }
    for device in &devices {
        if let Some(forecast) = &device.full {
            out += &format!("\n{}", focus.prose("Estimate: ", &estimate(present, device, forecast)));
        }
    }

    // The other findings are about a whole run's peaks, and can wait for its end.
    let is_told = |finding: &&Finding| {
        finding.kind == FindingKind::OutOfMemory && finding.pid.is_some_and(|pid| focus.includes(pid))
    };
    let failures = Vec::from_iter(summary.findings.iter().filter(is_told).cloned());
    if let Some(first) = failures.first() {
        out += &match focus {
            Focus::WholeJob => format!("\nEarlier in this run:{}", findings::section(&failures, Detail::Brief, source)),
            Focus::Process { .. } => format!("\n{}", focus.prose("Earlier in this run: ", &first.message)),
        };
    }
    for note in &summary.notes {
        let lead = if note.kind == NoteKind::Incomplete { "Incomplete: " } else { "Note: " };
        out += &format!("\n{}", focus.prose(lead, &note.message));
    }
    out
}

fn gpu_section(present: &Present, now: &DeviceNow, focus: Focus, source: SourceText) -> String {
    let mut out = heading(present, now);
    let processes = Vec::from_iter(now.processes.iter().filter(|process| focus.includes(process.pid)));
    let detail = focus.detail();
    let most_shown = detail.ledgers() + detail.rows();
    for (place, process) in processes.iter().enumerate().take(most_shown) {
        let (Some(holding), Some(usage)) = (&process.holding, present.usage(process, now)) else {
            out += &format!("pid {} is out of the hook's sight, and counts among the others\n", process.pid);
            continue;
        };
        if has_children_on_gpus(present) {
            out += &row(
                &format!("pid {}", process.pid),
                holding.held_bytes,
                &title(&present.summary.processes[process.index]),
            );
        }
        if place < detail.ledgers() {
            out += &ledger(holding, usage, detail, source);
        }
    }
    if processes.len() > most_shown {
        out +=
            &format!("and {}\n", plural((processes.len() - most_shown) as u64, "smaller process", "smaller processes"));
    }
    out
}

/// Otherwise every figure is the command's own, and its pid need not be repeated.
fn has_children_on_gpus(present: &Present) -> bool {
    present.summary.processes.iter().skip(1).any(|process| !process.devices.is_empty())
}

fn title(process: &Process) -> String {
    match &process.title {
        Some(title) => format!("{title}: {}", process.command),
        None => process.command.clone(),
    }
}

fn heading(present: &Present, now: &DeviceNow) -> String {
    let device = &present.summary.devices[now.index];
    let title = format!("GPU {}  {}", device.number, printable(device.name.as_deref().unwrap_or(&device.uuid)));
    let bound = if device.exact { "" } else { "at least " };
    let capacity =
        present.summary.capacity(device).map(|bytes| format!(" {}", of_capacity(device, bytes))).unwrap_or_default();
    let (held, peak) = (Size(now.held_bytes), Size(device.peak_bytes));
    let card = match (now.others_bytes, now.free_bytes) {
        (Some(others), Some(free)) => format!("others hold {}, free {}", Size(others), Size(free)),
        _ => "what others hold is unknown".into(),
    };
    let width = REMARK_COLUMN - 1;
    format!("{title:<width$} holds {bound}{held} now{capacity}\n{:REMARK_COLUMN$}peak {peak}; {card}\n", "")
}

fn ledger(holding: &Holding, usage: &ProcessDevice, detail: Detail, source: SourceText) -> String {
    let mut out = String::new();
    for group in Present::arrays(usage).iter().filter(|group| group.bytes >= LEAST_SHOWN) {
        out += &framework::arrays(group, detail, source);
    }
    let idle_remark = if usage.is_paged() {
        "in a pool; under paging it need take no memory"
    } else {
        "held by a pool, with no array in it"
    };
    for (label, bytes, remark) in [
        ("  private pools", holding.private_bytes, "set aside for CUDA graphs or a MemPool"),
        ("  idle cache", holding.idle_bytes, idle_remark),
        ("  pool cache", holding.parts.bytes(Part::PoolCache), "idle in the driver's pools"),
    ] {
        if bytes >= LEAST_SHOWN {
            out += &row(label, bytes, remark);
        }
    }
    if holding.outside_pools_bytes > 0 {
        let label = if usage.pools.is_empty() { "  allocations" } else { "  outside pools" };
        out += &held_by(label, holding.outside_pools_bytes, holding.holders_outside_pools(usage), detail);
    }
    let mut parts = holding.parts.largest_first();
    parts.retain(|&(part, _)| !matches!(part, Part::Allocations | Part::PoolCache));
    if !parts.is_empty() {
        let largest =
            Vec::from_iter(parts.iter().take(2).map(|&(part, bytes)| format!("{} {}", part.label(), Size(bytes))));
        out += &row("  CUDA itself", total(parts.iter().map(|&(_, bytes)| bytes)), &largest.join(", "));
    }
    if holding.spilled_bytes > 0 {
        out += &held_by("Spilled to RAM", holding.spilled_bytes, &usage.spilled_holders, detail);
    }
    out
}

fn host_section(present: &Present, focus: Focus) -> String {
    let hosts =
        || present.summary.processes.iter().filter(|process| focus.includes(process.pid)).map(|process| &process.host);
    let pinned: Vec<&Holder> = hosts().flat_map(|host| &host.pinned_holders).collect();
    let managed: Vec<&Holder> = hosts().flat_map(|host| &host.managed_holders).collect();
    let mut out = String::new();
    for (label, holders) in [("Pinned", pinned), ("Managed", managed)] {
        let bytes = total(holders.iter().map(|holder| holder.bytes));
        if bytes >= LEAST_SHOWN {
            out += &held_by(label, bytes, holders, focus.detail());
        }
    }
    out
}

fn grown_section(present: &Present, focus: Focus, source: SourceText) -> String {
    let lines = Vec::from_iter(present.now.grown.iter().filter(|line| focus.includes(line.pid)));
    if lines.is_empty() {
        let is_growing = focus == Focus::WholeJob && present.now.devices.iter().any(|device| device.growth.is_some());
        let finding = if is_growing { "No one line accounts for the growth." } else { "No line has grown lately." };
        return format!("{finding}\n");
    }
    let names_pids = focus == Focus::WholeJob && has_children_on_gpus(present);
    let mut table = Table::new([
        ("GROWN", Right),
        ("IN THE LAST", Right),
        ("STEADILY", Right),
        ("PID", Right),
        ("GPU", Left),
        ("LINE", Left),
    ]);
    let most_shown = focus.detail().rows();
    for line in lines.iter().take(most_shown) {
        table.row([
            format!("+{}", Size(line.bytes)),
            roughly(line.window_ms / 1000),
            line.bytes_per_second.map(rate).unwrap_or_default(),
            if names_pids { line.pid.to_string() } else { String::new() },
            match line.device {
                Some(index) if present.summary.devices.len() > 1 => present.summary.devices[index].number.to_string(),
                _ => String::new(),
            },
            describe(line, source),
        ]);
    }
    let mut out = table.text(WIDTH);
    if lines.len() > most_shown {
        out += &format!("and {}\n", plural((lines.len() - most_shown) as u64, "more line", "more lines"));
    }
    out
}

fn describe(line: &GrownLine, source: SourceText) -> String {
    let mut text = line.frame.as_ref().map_or("no line was recorded".into(), |frame| frame.brief());
    match line.role {
        Some(Role::Other) => {}
        Some(role) => text += &format!(", {}", role.label()),
        None if line.device.is_none() => text += ", pinned or managed",
        None if line.part == Part::Allocations => {}
        None => text += &format!(", {}", line.part.label()),
    }
    if let Some(code) = line.frame.as_ref().and_then(source) {
        text += &format!(":  {code}");
    }
    text
}

fn estimate(present: &Present, now: &DeviceNow, forecast: &Forecast) -> String {
    let gpu = present.summary.devices[now.index].number;
    let cap = Size(forecast.ceiling_bytes);
    let what = match forecast.ceiling {
        Ceiling::Card => format!("GPU {gpu} will be full"),
        Ceiling::Limit => format!("the --limit of {cap} on GPU {gpu} will be full"),
        Ceiling::CgroupLimit => format!("the cgroup's limit of {cap} on GPU {gpu} will be full"),
        Ceiling::PoolLimit { pid, framework } => {
            format!("{}'s pool in pid {pid}, which may have {cap} of GPU {gpu}, will be full", framework.name())
        }
    };
    let when = match forecast.in_seconds {
        0 => "at any moment".into(),
        seconds => format!("in about {}", roughly(seconds)),
    };
    let trend = forecast.trend;
    let mut text = format!(
        "at {}, as in the last {}, {what} {when}.",
        rate(trend.bytes_per_second),
        roughly(trend.window_ms / 1000)
    );
    match forecast.ceiling {
        Ceiling::Card if now.others_bytes.is_none() => {
            text += " Other processes, which are unknown, would make that sooner."
        }
        Ceiling::Card | Ceiling::Limit if present.summary.options.spill => text += " The job then spills to RAM.",
        _ => {}
    }
    text
}

/// In a unit of time that gives at least a MiB.
fn rate(bytes_per_second: u64) -> String {
    match bytes_per_second.saturating_mul(60) {
        per_minute @ MIB.. => format!("{}/min", Size(per_minute)),
        per_minute => format!("{}/h", Size(per_minute * 60)),
    }
}

/// To two or three digits, which is all that an estimate has.
fn roughly(seconds: u64) -> String {
    const HOUR: u64 = 3600;
    const DAY: u64 = 24 * HOUR;
    if seconds < 120 {
        format!("{seconds} s")
    } else if seconds < 2 * HOUR {
        format!("{} min", (seconds + 30) / 60)
    } else if seconds < 2 * DAY {
        format!("{:.1} h", seconds as f64 / HOUR as f64)
    } else {
        plural(seconds.saturating_add(DAY / 2) / DAY, "day", "days")
    }
}
