//! A measured job, split into what moves to another card unchanged and what depends on the card.

use serde::Serialize;

use super::addresses::{self, Addresses};
use super::check::{Basis, Part, PartKind};
use super::data::{Item, MAX_BYTES};
use super::machine::{Gpu, MAX_COUNT};
use super::workload::Workload;
use super::{cards, context};
use crate::summary::{self, Cause, Device, FindingKind, Outcome, Process, ProcessDevice, Summary};

/// Leaves room to scale the figures to another card and to multiply them by processes.
const MAX_RECORDED_BYTES: u64 = 64 * crate::size::TIB;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TraceError {
    #[error("the job in this trace took no GPU memory, so there is nothing to plan for; vramscope report says why")]
    NoGpuMemory,
    #[error("this trace has figures beyond the limits of 64 TiB and {MAX_COUNT} processes or GPUs")]
    TooLarge,
}

/// A reason why the trace's figures may not be the job's need.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Caveat {
    RanOutOfMemory { added_bytes: u64 },
    Unfinished,
    TakesWhatIsFree,
    Spilled { bytes: u64 },
    Managed { bytes: u64 },
    OverheadsUnknown,
}

/// Device figures are for the GPU where the job took most.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recorded {
    pub command: String,
    pub gpu_name: Option<String>,
    pub gpu_count: u64,
    /// The processes that shared that GPU at its peak.
    pub contexts: u64,
    pub gpu_processes: u64,
    pub resident_bytes: Option<u64>,
    pub caveats: Vec<Caveat>,
    #[serde(skip)]
    threads: u64,
    #[serde(skip)]
    threads_known: bool,
    /// Everything but the allocations.
    #[serde(skip)]
    overheads: Vec<Part>,
    /// The allocations that `addresses` covers.
    #[serde(skip)]
    granted_bytes: u64,
    #[serde(skip)]
    addresses: Addresses,
}

impl Workload {
    pub fn from_summary(summary: &Summary) -> Result<Self, TraceError> {
        let spilled =
            |device: &Device| total(summary.users_of(device.index).iter().map(|user| user.1.peak_spilled_bytes));
        let used: Vec<&Device> = summary.devices.iter().filter(|device| device.peak_bytes > 0).collect();
        let device = *used
            .iter()
            .max_by_key(|device| device.peak_bytes.saturating_add(spilled(device)))
            .ok_or(TraceError::NoGpuMemory)?;
        let users = users_at_peak(summary, device);
        let processes = || summary.processes.iter().filter(|process| !process.devices.is_empty());
        let largest =
            processes().max_by_key(|process| process.host.peak_virtual_bytes).ok_or(TraceError::NoGpuMemory)?;
        if users.len().max(used.len()).max(largest.devices.len()) as u64 > MAX_COUNT
            || largest_figure(summary) > MAX_RECORDED_BYTES
        {
            return Err(TraceError::TooLarge);
        }

        let card = device.name.as_deref().and_then(|name| cards::identify(name, device.total_bytes));
        let threads = device.resident_threads.filter(|count| (1 << 13..1 << 24).contains(count));
        let threads = threads.or(card.map(cards::Card::threads));
        let threads_known = threads.is_some();
        let threads =
            threads.unwrap_or_else(|| cards::typical_threads(device.total_bytes.unwrap_or(device.peak_bytes)));

        // Processes need not peak together. What their sum has above the GPU's peak was not allocated at that time.
        let apart = total(users.iter().map(|user| user.1.peak_bytes)).saturating_sub(device.peak_bytes);
        let granted_bytes = sum_of(&users, summary::Part::Allocations).saturating_sub(apart) + spilled(device);
        let refused = refused_bytes(summary);
        let allocations = granted_bytes + refused.unwrap_or(0);

        let managed = total(summary.processes.iter().filter_map(|process| process.host.peak_managed_bytes));
        let caveats = [
            refused.map(|added_bytes| Caveat::RanOutOfMemory { added_bytes }),
            (refused.is_none() && !(summary.complete && summary.succeeded())).then_some(Caveat::Unfinished),
            summary.findings.iter().any(|f| f.kind == FindingKind::TakesFreeMemory).then_some(Caveat::TakesWhatIsFree),
            (spilled(device) > 0).then(|| Caveat::Spilled { bytes: spilled(device) }),
            (managed > 0).then_some(Caveat::Managed { bytes: managed }),
            (!device.exact).then_some(Caveat::OverheadsUnknown),
        ];
        let recorded = Recorded {
            command: summary.command.join(" "),
            gpu_name: device.name.clone(),
            gpu_count: used.len() as u64,
            contexts: users.len().max(1) as u64,
            gpu_processes: processes().count() as u64,
            resident_bytes: summary.host.peak_resident_bytes,
            caveats: caveats.into_iter().flatten().collect(),
            threads,
            threads_known,
            overheads: overheads(&users, threads),
            granted_bytes,
            addresses: addresses::recorded(largest, device.total_bytes),
        };
        let items = (allocations > 0).then(|| Item::of_bytes(allocations)).into_iter().collect();
        Ok(Self { recorded: Some(recorded), ..Self::new(items) })
    }
}

impl Recorded {
    pub fn is_lower_bound(&self) -> bool {
        self.caveats.iter().any(|caveat| matches!(caveat, Caveat::RanOutOfMemory { .. } | Caveat::Unfinished))
    }

    pub(super) fn threads_known(&self) -> bool {
        self.threads_known
    }

    /// The kernel stacks keep their size per thread, and the contexts what they hold beyond a bare one.
    pub(super) fn overheads_on(&self, gpu: &Gpu) -> Vec<Part> {
        let (from, to) = (self.threads, gpu.threads());
        let same_card = from == to && self.threads_known && gpu.card.is_some();
        let carry = |&part: &Part| match part.kind {
            _ if same_card => part,
            PartKind::KernelStacks => {
                let bytes = (u128::from(part.bytes) * u128::from(to) / u128::from(from)) as u64;
                part.kind.of(bytes.next_multiple_of(context::BLOCK), Basis::Estimated)
            }
            PartKind::Context => {
                let beyond_bare = part.bytes.saturating_sub(context::rest(from) * self.contexts);
                part.kind.of(beyond_bare + context::rest(to) * self.contexts, Basis::Estimated)
            }
            _ => part,
        };
        self.overheads.iter().map(carry).collect()
    }

    pub(super) fn addresses_on(&self, gpu: &Gpu, allocation_bytes: u64) -> Addresses {
        let stacks = |parts: &[Part]| {
            total(parts.iter().filter(|part| part.kind == PartKind::KernelStacks).map(|part| part.bytes))
                / self.contexts
        };
        let before = stacks(&self.overheads) + self.granted_bytes;
        let after = stacks(&self.overheads_on(gpu)) + allocation_bytes;
        let Addresses { device_bytes, gpus, .. } = self.addresses;
        Addresses { device_bytes: (device_bytes + after * gpus).saturating_sub(before * gpus), ..self.addresses }
    }
}

type User<'a> = (&'a Process, &'a ProcessDevice);

/// The fewest processes that account for a GPU's peak. The others may have run before or after them.
fn users_at_peak<'a>(summary: &'a Summary, device: &Device) -> Vec<User<'a>> {
    let mut users = summary.users_of(device.index);
    let mut left = device.peak_bytes;
    users.retain(|(_, usage)| {
        let is_needed = left > 0;
        left = left.saturating_sub(usage.peak_bytes);
        is_needed
    });
    users
}

fn overheads(users: &[User], threads: u64) -> Vec<Part> {
    use summary::Part::*;
    // Where the driver's blocks could not be seen, the context is among the unattributed bytes, or missing.
    let unseen = users.iter().filter(|user| !user.1.exact).count() as u64;
    let (stacks, rest) =
        (context::kernel_stacks(threads, context::DEFAULT_STACK) * unseen, context::rest(threads) * unseen);
    let basis = if unseen == 0 { Basis::Measured } else { Basis::Estimated };
    vec![
        PartKind::Rounding.of(sum_of(users, Rounding), Basis::Measured),
        PartKind::PoolCache.of(sum_of(users, PoolCache), Basis::Measured),
        PartKind::KernelStacks.of(sum_of(users, KernelStacks) + stacks, basis),
        PartKind::DeviceHeap.of(sum_of(users, DeviceHeap), Basis::Measured),
        PartKind::Code.of(sum_of(users, Code), Basis::Measured),
        PartKind::Context.of(sum_of(users, Context) + rest, basis),
        PartKind::Unattributed.of(sum_of(users, Unattributed).saturating_sub(stacks + rest), basis),
    ]
}

/// If the job ran out of memory and did not recover: the device memory that it was refused, if any.
fn refused_bytes(summary: &Summary) -> Option<u64> {
    let refused = |finding: &summary::Finding| {
        let failure = finding.out_of_memory.as_ref().filter(|failure| failure.outcome != Outcome::Recovered)?;
        let on_device = finding.device.is_some() && finding.cause != Some(Cause::HostMemory);
        Some(failure.requested_bytes.filter(|_| on_device).unwrap_or(0).min(MAX_BYTES))
    };
    summary.findings.iter().filter_map(refused).max()
}

fn largest_figure(summary: &Summary) -> u64 {
    let of_process = |process: &Process| {
        let devices = process.devices.iter().flat_map(|usage| [usage.peak_bytes, usage.peak_spilled_bytes]);
        total(devices.chain(process.host.peak_virtual_bytes).chain(process.host.peak_slimmed_bytes))
    };
    let of_gpu = |device: &Device| {
        let users = summary.users_of(device.index);
        total(users.iter().flat_map(|user| [user.1.peak_bytes, user.1.peak_spilled_bytes]).chain(device.total_bytes))
    };
    let figures = summary.processes.iter().map(of_process).chain(summary.devices.iter().map(of_gpu));
    figures.chain(summary.host.peak_resident_bytes).max().unwrap_or(0)
}

fn sum_of(users: &[User], part: summary::Part) -> u64 {
    total(users.iter().map(|user| user.1.at_peak.bytes(part)))
}

fn total(figures: impl Iterator<Item = u64>) -> u64 {
    figures.fold(0, u64::saturating_add)
}
