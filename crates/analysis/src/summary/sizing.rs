//! Works out a job's [`Request`] from its need and its peaks.

use vramscope_model::address_space::expandable_segments_bytes;
use vramscope_model::size::{GIB, MIB};
use vramscope_model::{Framework, Ram};

use super::completion::Completion;
use super::finding::{Finding, FindingKind};
use super::gpu_need::{self, gpu_need};
use super::process::Process;
use super::request::Request;
use super::schema::{Device, Summary};
use crate::sums::{round_up, total};

/// vramscope itself runs in the job too, and counts against its limits.
const OWN_RAM: u64 = 64 * MIB;
const OWN_ADDRESS_SPACE: u64 = GIB;
/// Figures are rounded up to these steps.
const MEMORY_STEP: u64 = 32 * MIB;
const ADDRESS_SPACE_STEP: u64 = GIB;

/// Why the peaks of a job that used a GPU are no guide to what it needs, as a clause.
pub(super) fn why_unknown(summary: &Summary) -> Option<String> {
    if summary.devices.is_empty() {
        return None;
    }
    if let Completion::Failed { reason } | Completion::WentWithout { reason } = &summary.completion {
        return Some(format!("{reason}, so its peaks do not show what it needs"));
    }
    // Pinned memory that grows says nothing against the GPU's figure, but spoils the one for RAM.
    if summary.findings.iter().any(|finding| finding.kind == FindingKind::SteadyGrowth) {
        return Some("the job's memory kept growing, so what it needs depends on how long it runs".into());
    }
    if summary.findings.iter().any(|finding| hides_need(summary, finding)) {
        return Some("the job sizes itself to the card, so its peaks do not show what it needs".into());
    }
    None
}

/// JAX and TensorFlow size their pools to the card too, but what they need is seen inside those.
pub fn hides_need(summary: &Summary, finding: &Finding) -> bool {
    if finding.kind != FindingKind::TakesFreeMemory {
        return false;
    }
    let found = summary
        .usages()
        .find(|(process, usage)| Some(process.pid) == finding.pid && Some(usage.index) == finding.device);
    !found.and_then(|(_, usage)| usage.largest_pool()).is_some_and(gpu_need::is_sized_by_card)
}

/// `None` for a job that used no GPU.
pub(super) fn request(summary: &Summary) -> Option<Request> {
    let gpu_bytes = summary.devices.iter().map(|device| gpu_bytes(summary, device)).max()?;
    let settings = gpu_need(summary, summary.devices.first()?).settings;
    let spilled = summary.most_at_once(|process| total(process.devices.iter().map(|usage| usage.peak_spilled_bytes)));

    let mut options = Vec::new();
    if summary.processes.iter().any(|process| process.host.peak_slimmed_bytes.unwrap_or(0) > 0) {
        options.push("--slim");
    }
    // Without the memory that paging saved on idle cache, a job that spilled nothing may still be too large.
    let is_beyond_card = |device: &Device| gpu_need(summary, device).bytes > gpu_bytes;
    let needs_spill = spilled > 0 || (summary.is_paged() && summary.devices.iter().any(is_beyond_card));
    if needs_spill {
        options.push("--spill");
    }
    let saw_everything = summary.complete && summary.devices.iter().all(|device| device.exact);
    let mut request = Request {
        gpu_bytes,
        ram_bytes: ram_bytes(summary, spilled),
        virtual_bytes: None,
        job_virtual_bytes: None,
        is_virtual_estimated: false,
        options,
        environment: settings.environment(gpu_bytes),
        settings,
        is_from_need: !needs_spill && summary.has_pool(),
        is_virtual_worth_telling: !summary.has_pool() || summary.minds_address_space(),
        includes_managed: summary.most_at_once(Process::managed_bytes) > 0,
        gpu_shares_ram: summary.devices.iter().any(|device| device.shares_host_ram),
        is_lower_bound: summary.completion != Completion::Succeeded || !saw_everything,
    };
    // `--slim` keeps empty reservations out of the address space.
    let reserves_segments = request.settings.expands_segments() && !request.options.contains(&"--slim");
    let added = |process: &Process| if reserves_segments { added_by_expanding(summary, process) } else { 0 };
    let virtual_bytes = |process: &Process| Some(process.host.peak_virtual_bytes?.saturating_add(added(process)));
    if let Some((largest, _)) = summary.largest(virtual_bytes) {
        let together = summary.most_at_once(|process| virtual_bytes(process).unwrap_or(0));
        request.is_virtual_estimated = summary.processes.iter().any(|process| added(process) > 0);
        request.virtual_bytes = Some(with_margin(largest, ADDRESS_SPACE_STEP));
        request.job_virtual_bytes = Some(with_margin(together, ADDRESS_SPACE_STEP).saturating_add(OWN_ADDRESS_SPACE));
    }
    Some(request)
}

/// The address space that a process would gain with expandable segments, on the cards that it ran on. If it had them
/// already, they are in its peak.
fn added_by_expanding(summary: &Summary, process: &Process) -> u64 {
    total(process.devices.iter().filter_map(|usage| {
        let pool = usage.pool_of(Framework::PyTorch).filter(|pool| !pool.is_expandable)?;
        let device = &summary.devices[usage.index];
        let reserved = expandable_segments_bytes(device.total_bytes.unwrap_or(device.peak_bytes));
        Some(reserved.saturating_sub(pool.peak_held_bytes))
    }))
}

/// Managed memory moves to the GPU that touches it, as long as there is room. So it is counted there first.
fn wanted_on(summary: &Summary, device: &Device) -> u64 {
    gpu_need(summary, device).bytes.saturating_add(summary.managed_bytes_on(device))
}

/// A job that nearly filled its card would, with the margin, be told to find a larger one. But that card was enough.
fn gpu_bytes(summary: &Summary, device: &Device) -> u64 {
    let known_to_be_enough = summary.capacity(device).unwrap_or(u64::MAX).max(device.peak_bytes);
    // A CUDA graph is replayed at the same addresses, so its private pool needs no margin.
    let private =
        summary.most_at_once_on(device.index, |usage| total(usage.pools.iter().map(|pool| pool.peak_private_bytes)));
    let wanted = wanted_on(summary, device);
    let margin = wanted.saturating_sub(private) / 10;
    round_up(wanted.saturating_add(margin), MEMORY_STEP).min(known_to_be_enough)
}

/// The driver takes RAM that is in no process's resident size: for what was spilled, for a GPU that has no memory of
/// its own, and for managed memory that its GPU has no room for. A scheduler counts all of it.
fn ram_bytes(summary: &Summary, spilled: u64) -> Option<u64> {
    let resident = summary.host.peak_resident_bytes?;
    let mut on_shared_gpus = 0_u64;
    let mut managed_in_ram = 0_u64;
    for device in &summary.devices {
        if device.shares_host_ram {
            on_shared_gpus = on_shared_gpus.saturating_add(wanted_on(summary, device));
        } else {
            let overflow = wanted_on(summary, device).saturating_sub(gpu_bytes(summary, device));
            managed_in_ram = managed_in_ram.saturating_add(overflow);
        }
    }
    // A process with several GPUs has had its managed memory counted on each.
    let managed_in_ram = managed_in_ram.min(summary.most_at_once(Process::managed_bytes));
    let mut bytes = total([resident, OWN_RAM, spilled, on_shared_gpus, managed_in_ram]);
    if spilled > 0 {
        // `--spill` leaves some of the job's RAM free.
        bytes = Ram::total_to_spare(bytes);
    }
    Some(with_margin(bytes, MEMORY_STEP))
}

/// Adds a tenth, and rounds up.
fn with_margin(bytes: u64, step: u64) -> u64 {
    round_up(bytes.saturating_add(bytes / 10), step)
}
