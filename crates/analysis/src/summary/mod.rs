//! What a trace means. [`Summary`] is the JSON report, and the source of every other format.

mod findings;
mod frames;
mod holders;
mod ledger;
mod notes;
mod request;

use std::collections::BTreeMap;

use serde::Serialize;
use vramscope_trace::{self as trace, Coverage, Ending, Job, Options, Placement, Trace, View};

pub use findings::{Cause, Finding, FindingKind, OutOfMemory, Outcome};
pub use frames::{Frame, file_name};
pub use holders::{Holder, LibraryTotal};
pub use ledger::{Ledger, Part};
pub use notes::{Note, NoteKind};
pub use request::Request;

/// Raised only when a JSON field changes its meaning or goes.
pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub schema: u32,
    pub command: Vec<String>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// False if anything that the job did to a GPU may be missing. `notes` says what.
    pub complete: bool,
    pub started_unix_ms: u64,
    pub duration_ms: u64,
    pub host_name: String,
    pub driver_version: Option<String>,
    pub placement: Placement,
    pub options: Options,
    pub devices: Vec<Device>,
    pub host: Host,
    pub processes: Vec<Process>,
    pub findings: Vec<Finding>,
    pub notes: Vec<Note>,
    /// What to ask a scheduler for next time. Absent if the job used no GPU.
    pub request: Option<Request>,
}

/// The whole job on one GPU.
#[derive(Clone, Debug, Serialize)]
pub struct Device {
    /// Its place in `Summary::devices`.
    pub index: usize,
    /// What reports call it: its index in nvidia-smi or, without NVML, `index`.
    pub number: u32,
    pub uuid: String,
    pub name: Option<String>,
    pub total_bytes: Option<u64>,
    /// How many threads can run at once. The driver reserves a stack for each.
    pub resident_threads: Option<u64>,
    /// All processes at one instant.
    pub peak_bytes: u64,
    pub exact: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Host {
    /// The whole job, with shared pages counted once.
    pub peak_resident_bytes: Option<u64>,
    /// False if it was sampled, and so is a lower bound.
    pub exact: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    pub command: String,
    pub exit_code: Option<i32>,
    pub coverage: Coverage,
    pub host: ProcessHost,
    pub devices: Vec<ProcessDevice>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProcessHost {
    pub peak_resident_bytes: Option<u64>,
    pub peak_virtual_bytes: Option<u64>,
    pub peaks_are_lower_bounds: bool,
    pub peak_pinned_bytes: Option<u64>,
    pub peak_managed_bytes: Option<u64>,
    /// The largest address space that was sampled, by the categories of `explain`.
    pub address_space: Option<BTreeMap<String, u64>>,
    pub empty_reservation_bytes: Option<u64>,
    /// Address space that `--slim` saved.
    pub peak_slimmed_bytes: Option<u64>,
    pub pinned_holders: Vec<Holder>,
    pub managed_holders: Vec<Holder>,
}

/// One process on one GPU.
#[derive(Clone, Debug, Serialize)]
pub struct ProcessDevice {
    /// An index into `Summary::devices`.
    pub index: usize,
    pub uuid: String,
    pub peak_bytes: u64,
    pub peak_ms: u64,
    /// False if the driver's own blocks could not be seen, so that the peak is a lower bound.
    pub exact: bool,
    /// NVML's figure less ours. Unknown if NVML never listed the process while its figure stood still.
    pub nvml_difference_bytes: Option<i64>,
    pub allocation_count: Option<u64>,
    pub at_peak: Ledger,
    pub peak_tensor_bytes: Option<u64>,
    /// How PyTorch's share of `allocations` was used at the peak.
    pub tensor_cache: Option<TensorCache>,
    pub peak_spilled_bytes: u64,
    pub holders: Vec<Holder>,
    pub libraries: Vec<LibraryTotal>,
    pub tensor_holders: Vec<Holder>,
    pub spilled_holders: Vec<Holder>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct TensorCache {
    pub live_bytes: u64,
    pub idle_bytes: u64,
}

pub fn summarize(trace: &Trace) -> Summary {
    let job = &trace.job;
    let lists = holders::Lists::new(&trace.holders);
    let processes: Vec<Process> = (0..job.processes.len()).map(|index| process(job, &lists, index)).collect();
    let mut summary = Summary {
        schema: SCHEMA,
        command: job.command.clone(),
        exit_code: if let Some(Ending::Exited(code)) = job.ending { Some(code) } else { None },
        signal: if let Some(Ending::Signalled(signal)) = job.ending { Some(signal) } else { None },
        complete: true,
        started_unix_ms: job.started_unix_ms,
        duration_ms: job.duration_ms,
        host_name: job.machine.host_name.clone(),
        driver_version: job.machine.driver_version.clone(),
        placement: job.placement.clone(),
        options: job.options,
        devices: (0..job.gpus.len()).map(|index| device(job, index)).collect(),
        host: host(job),
        processes,
        findings: Vec::new(),
        notes: Vec::new(),
        request: None,
    };
    summary.findings = findings::all(job, &lists, &summary);
    summary.notes = notes::all(job, &summary);
    summary.complete = !summary.notes.iter().any(|note| note.kind == NoteKind::Incomplete);
    summary.request = request::for_next_time(&summary);
    summary
}

fn device(job: &Job, index: usize) -> Device {
    let gpu = &job.gpus[index];
    let (mut together, mut alone, mut exact) = (gpu.peak_bytes, 0, true);
    for process in &job.processes {
        for usage in process.devices.iter().filter(|usage| usage.gpu == index) {
            let unseen = ledger::unseen_bytes(usage);
            if (process.started_ms..=process.ended_ms.unwrap_or(u64::MAX)).contains(&gpu.peak_ms) {
                together = together.saturating_add(unseen);
            }
            alone = alone.max(Ledger::at_peak(usage, process.coverage).total());
            exact &= ledger::sees_blocks(&usage.at_peak);
        }
    }
    Device {
        index,
        number: gpu.number.unwrap_or(index as u32),
        uuid: gpu.uuid.clone(),
        name: gpu.name.clone(),
        total_bytes: gpu.total_bytes,
        resident_threads: gpu
            .sm_count
            .zip(gpu.threads_per_sm)
            .map(|(sms, threads)| u64::from(sms) * u64::from(threads)),
        peak_bytes: together.max(alone),
        exact,
    }
}

fn host(job: &Job) -> Host {
    let largest_process = job.processes.iter().filter_map(|process| process.host.peak_resident_bytes).max();
    Host {
        peak_resident_bytes: largest_process.max(job.sampled_resident_bytes),
        exact: matches!(&job.processes[..], [only] if only.host.peaks_are_final),
    }
}

fn process(job: &Job, lists: &holders::Lists, index: usize) -> Process {
    let process = &job.processes[index];
    let host = &process.host;
    let hooked = matches!(process.coverage, Coverage::Hooked | Coverage::Broken);
    let address_space = Some(host.address_space.clone()).filter(|parts| !parts.is_empty());
    Process {
        pid: process.pid,
        parent_pid: process.parent_pid,
        command: process.command.clone(),
        exit_code: process.exit_code,
        coverage: process.coverage,
        host: ProcessHost {
            peak_resident_bytes: host.peak_resident_bytes,
            peak_virtual_bytes: host.peak_virtual_bytes,
            peaks_are_lower_bounds: !host.peaks_are_final,
            peak_pinned_bytes: hooked.then_some(host.peak_pinned_bytes),
            peak_managed_bytes: hooked.then_some(host.peak_managed_bytes),
            empty_reservation_bytes: host.address_space.get("empty_reservations").copied(),
            address_space,
            peak_slimmed_bytes: job.options.slim.then_some(host.peak_slimmed_bytes),
            pinned_holders: lists.holders(index, None, View::PinnedPeak),
            managed_holders: lists.holders(index, None, View::ManagedPeak),
        },
        devices: process.devices.iter().map(|usage| process_device(job, lists, index, usage)).collect(),
    }
}

fn process_device(job: &Job, lists: &holders::Lists, process: usize, usage: &trace::Usage) -> ProcessDevice {
    let coverage = job.processes[process].coverage;
    let at_peak = Ledger::at_peak(usage, coverage);
    let list = |view| lists.holders(process, Some(usage.gpu), view);
    let holders = holders::with_unheld_parts(list(View::DevicePeak), &at_peak);
    let counters = &usage.at_peak;
    ProcessDevice {
        index: usage.gpu,
        uuid: job.gpus[usage.gpu].uuid.clone(),
        peak_bytes: at_peak.total(),
        peak_ms: usage.peak_ms,
        exact: ledger::sees_blocks(counters),
        nvml_difference_bytes: usage.nvml.map(|check| check.difference_bytes),
        allocation_count: (coverage != Coverage::Escaped).then_some(usage.allocation_count),
        at_peak,
        peak_tensor_bytes: usage.peak_tensor_bytes,
        tensor_cache: (counters.tensor_cache > 0).then(|| TensorCache {
            live_bytes: counters.tensors,
            idle_bytes: counters.tensor_cache.saturating_sub(counters.tensors),
        }),
        peak_spilled_bytes: usage.peak_spilled_bytes,
        libraries: holders::by_library(&holders),
        holders,
        tensor_holders: list(View::TensorPeak),
        spilled_holders: list(View::SpillPeak),
    }
}

impl Summary {
    /// The processes that used a GPU, largest first.
    pub fn users_of(&self, gpu: usize) -> Vec<(&Process, &ProcessDevice)> {
        let mut users: Vec<_> = self.usages().filter(|(_, usage)| usage.index == gpu).collect();
        users.sort_by_key(|(_, usage)| std::cmp::Reverse(usage.peak_bytes));
        users
    }

    pub fn usages(&self) -> impl Iterator<Item = (&Process, &ProcessDevice)> {
        self.processes.iter().flat_map(|process| process.devices.iter().map(move |usage| (process, usage)))
    }

    /// The peak on the GPU where the job took most. Unknown if it was seen on none.
    pub fn highest_device_peak(&self) -> Option<u64> {
        self.devices.iter().map(|device| device.peak_bytes).max()
    }

    /// The card's size, or the limit if that is less.
    pub fn capacity(&self, device: &Device) -> Option<u64> {
        device.total_bytes.into_iter().chain(self.options.limit_bytes).min()
    }

    /// The highest value of a figure, and the process that has it.
    pub fn largest(&self, figure: impl Fn(&Process) -> Option<u64>) -> Option<(u64, &Process)> {
        let figures = self.processes.iter().filter_map(|process| Some((figure(process)?, process)));
        figures.max_by_key(|&(bytes, _)| bytes)
    }

    pub fn succeeded(&self) -> bool {
        self.exit_code == Some(0)
    }
}
