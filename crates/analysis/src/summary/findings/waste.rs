//! Memory that a job holds without needing it.

use vramscope_trace::{Grab, Need, Usage};

use super::{Finding, FindingKind, Subject, largest_places};
use crate::size::{GIB, MIB, Size};
use crate::summary::{Part, ProcessDevice};

pub(super) fn findings(subject: Subject) -> Vec<Finding> {
    let checks = [stray_context, takes_free_memory, oversized_kernel_stacks, idle_cache];
    let usages = subject.process().devices.iter().zip(&subject.recorded().devices);
    let on_gpus = usages.flat_map(|(usage, recorded)| checks.map(|check| check(subject, usage, recorded)));
    on_gpus.chain([pinned_near_limit(subject)]).flatten().collect()
}

fn stray_context(subject: Subject, usage: &ProcessDevice, recorded: &Usage) -> Option<Finding> {
    let allocated = |usage: &ProcessDevice| usage.at_peak.bytes(Part::Allocations);
    let main = subject.process().devices.iter().max_by_key(|usage| allocated(usage))?;
    let idle = recorded.import_count == 0 && allocated(usage) <= 2 * MIB && usage.at_peak.bytes(Part::Code) <= 4 * MIB;
    if !idle || allocated(main) <= 4 * allocated(usage) {
        return None;
    }
    let context = usage.holders.iter().find(|holder| holder.thread.is_some())?;
    let (pid, call, thread) = (subject.process().pid, context.call.as_deref()?, context.thread.as_deref()?);
    let (home, here) = (subject.gpu_number(main.index), subject.gpu_number(usage.index));
    let size = Size(usage.peak_bytes);
    let place = context.place().map(|place| format!(" from {place}")).unwrap_or_default();
    Some(subject.finding(
        FindingKind::StrayContext,
        Some(usage.index),
        format!("Process {pid} works on GPU {home}, but holds {size} on GPU {here} for a context that it hardly uses."),
        vec![format!("made by {call}{place}, on thread {thread}")],
        "Select the process's GPU before that call, on that thread (torch.cuda.set_device, cudaSetDevice), \
         or hide the others with CUDA_VISIBLE_DEVICES.",
    ))
}

/// Evidence that the program asked what was free, and took most of it.
fn asked_and_took(subject: Subject, recorded: &Usage) -> Option<String> {
    // The part of a spilled allocation that stays on the GPU is whatever was free, but not by the program's choice.
    let grab = recorded.grab.filter(|grab| grab.taken_bytes >= GIB && recorded.peak_spilled_bytes == 0);
    let Grab { free_bytes, taken_bytes } = grab?;
    let share = taken_bytes as f64 / free_bytes as f64;
    // A fixed size can follow a query by chance, but is then rarely a multiple of 5% of the answer.
    let is_round_share_of = |whole: u64| {
        let twentieths = (20.0 * taken_bytes as f64 / whole as f64).round();
        (twentieths / 20.0 * whole as f64 - taken_bytes as f64).abs() <= (2 * MIB) as f64
    };
    let is_round = is_round_share_of(free_bytes) || subject.capacity(recorded.gpu).is_some_and(is_round_share_of);
    (share >= if is_round { 0.4 } else { 0.8 }).then(|| {
        format!(
            "it asked how much was free ({}), then took {} ({:.0}%)",
            Size(free_bytes),
            Size(taken_bytes),
            100.0 * share
        )
    })
}

/// Evidence that it filled the card piece by piece. PyTorch's cache does so too, but only for want of tidying up.
fn took_until_refused(subject: Subject, recorded: &Usage) -> Option<String> {
    let failure = subject.recorded().last_failure.as_ref().filter(|failure| failure.gpu == Some(recorded.gpu))?;
    let is_full = failure.job_bytes >= subject.capacity(recorded.gpu)? / 10 * 9;
    let went_on = subject.recorded().exit_code == Some(0) && failure.need == Need::Allocation;
    (is_full && went_on && recorded.allocation_count >= 4 && recorded.peak_tensor_bytes.is_none())
        .then(|| "it allocated until the GPU refused, and then succeeded".into())
}

fn takes_free_memory(subject: Subject, usage: &ProcessDevice, recorded: &Usage) -> Option<Finding> {
    let mut evidence = vec![asked_and_took(subject, recorded).or_else(|| took_until_refused(subject, recorded))?];
    evidence.extend(largest_places(usage.holders.iter().filter(|holder| holder.part == Part::Allocations).take(1)));
    Some(subject.finding(
        FindingKind::TakesFreeMemory,
        Some(usage.index),
        format!(
            "The program seems to size itself to the card, so its peak on GPU {} is not its need.",
            subject.gpu_number(usage.index)
        ),
        evidence,
        "Run `vramscope need -- COMMAND` to find the smallest GPU that it succeeds on.",
    ))
}

fn oversized_kernel_stacks(subject: Subject, usage: &ProcessDevice, recorded: &Usage) -> Option<Finding> {
    let stacks = usage.holders.iter().find(|holder| holder.part == Part::KernelStacks)?;
    // Several contexts can share a holder.
    let block = recorded.largest_stack_block_bytes?.min(stacks.bytes);
    let per_thread = block.checked_div(subject.summary.devices[usage.index].resident_threads?)?;
    if per_thread < 4096 || stacks.bytes < usage.peak_bytes / 10 {
        return None;
    }
    let culprit = match &stacks.kernel {
        Some(kernel) => format!("The kernel {kernel}"),
        None => format!("A call to {}", stacks.call.as_deref().unwrap_or("the driver")),
    };
    let evidence =
        [subject.stack_product(usage.index, block), stacks.place().map(|place| format!("called from {place}"))];
    Some(subject.finding(
        FindingKind::OversizedKernelStacks,
        Some(usage.index),
        format!(
            "{culprit} made the driver reserve {} for stacks on GPU {}.",
            Size(stacks.bytes),
            subject.gpu_number(usage.index)
        ),
        evidence.into_iter().flatten().collect(),
        "A smaller grid will not help. Shrink the kernel's local arrays (nvcc -Xptxas -v shows them), \
         or set cudaLimitStackSize back once it has run.",
    ))
}

fn idle_cache(subject: Subject, usage: &ProcessDevice, _: &Usage) -> Option<Finding> {
    // Cache that tensors filled at any time was needed, even if it stood idle at the peak.
    let never_filled = usage.tensor_cache.zip(usage.peak_tensor_bytes).map(|(cache, needed)| {
        cache
            .live_bytes
            .saturating_add(cache.idle_bytes)
            .saturating_sub(needed.saturating_add(usage.peak_spilled_bytes))
    });
    let pool = usage.at_peak.bytes(Part::PoolCache);
    let (bytes, owner, next_step) = match never_filled.filter(|&bytes| bytes > pool) {
        Some(bytes) => (
            bytes,
            "PyTorch's cache",
            "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or call torch.cuda.empty_cache() between phases.",
        ),
        None => (
            pool,
            "the driver's pools",
            "Lower the pool's release threshold, or call cudaMemPoolTrimTo between phases.",
        ),
    };
    (bytes >= GIB && bytes >= usage.peak_bytes / 3).then(|| {
        let message =
            format!("{} lay idle in {owner} at the peak on GPU {}.", Size(bytes), subject.gpu_number(usage.index));
        let evidence =
            format!("{:.0}% of the {} peak", 100.0 * bytes as f64 / usage.peak_bytes as f64, Size(usage.peak_bytes));
        subject.finding(FindingKind::IdleCache, Some(usage.index), message, vec![evidence], next_step)
    })
}

/// Reported once, against the process that pinned most.
fn pinned_near_limit(subject: Subject) -> Option<Finding> {
    let processes = &subject.job.processes;
    let own = subject.recorded();
    let (limit, name) = subject.ram_limit()?;
    if own.host.peak_pinned_bytes == 0
        || processes.iter().max_by_key(|process| process.host.peak_pinned_bytes)?.pid != own.pid
    {
        return None;
    }
    let overlapping = processes.iter().filter(|other| {
        other.started_ms <= own.ended_ms.unwrap_or(u64::MAX) && own.started_ms <= other.ended_ms.unwrap_or(u64::MAX)
    });
    let pinned = overlapping.map(|process| process.host.peak_pinned_bytes).fold(0, u64::saturating_add);
    (pinned >= limit / 10 * 7).then(|| {
        subject.finding(
            FindingKind::PinnedNearLimit,
            None,
            format!(
                "The job pinned up to {} of the {name}, {}. Pinned memory cannot be swapped or reclaimed.",
                Size(pinned),
                Size(limit)
            ),
            Vec::from_iter(largest_places(&subject.process().host.pinned_holders)),
            "Pin fewer or smaller buffers. PyTorch and CuPy round each up to a power of two, so 1.2 GiB takes 2 GiB.",
        )
    })
}
