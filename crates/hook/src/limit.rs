//! The job's totals on each GPU: its peak at one instant, and `--limit`.

use vramscope_shm::proc::{Identity, Stat};
use vramscope_shm::{Job, Share};

use crate::{process, sys};

/// Leaves out processes that have ended. The collector does so too, but it may be late, stopped or dead.
fn release_ended(job: &Job, own: Option<&Share>, gpu: usize) {
    let others = job.live_shares().filter(|&share| own.is_none_or(|own| !std::ptr::eq(own, share)));
    for share in others.filter(|share| share.committed_bytes[gpu].is_set() || share.spilled_bytes.is_set()) {
        let owner = Identity(share.owner.get());
        let has_ended = match sys::read_stat(owner.pid(), &mut [0; 1024]) {
            Some(text) => Stat::parse(text).is_some_and(|stat| stat.has_ended || stat.identity != owner),
            None => matches!(sys::errno(), libc::ENOENT | libc::ESRCH),
        };
        if has_ended {
            share.released_by.set(owner.0);
        }
    }
}

/// Call after this process's share has risen.
pub fn raise_job_peak(job: &Job, own: &Share, gpu: u8) {
    let (index, figures) = (usize::from(gpu), &job.gpus[usize::from(gpu)]);
    let mut held = job.sum(|share| &share.held_bytes[index]);
    if held > figures.peak_bytes.get() {
        release_ended(job, Some(own), index);
        held = job.sum(|share| &share.held_bytes[index]);
        if figures.peak_bytes.raise(held) {
            figures.peak_ms.set(process::elapsed_ms(job));
        }
    }
    figures.interval_bytes.raise(held);
}

/// What the job's live processes hold, or are being given.
pub fn committed_bytes(job: &Job, gpu: u8) -> u64 {
    release_ended(job, None, gpu.into());
    job.sum(|share| &share.committed_bytes[usize::from(gpu)])
}

/// What the job's live processes have spilled, or are spilling, from all GPUs.
pub fn spilled_bytes(job: &Job, gpu: u8) -> u64 {
    release_ended(job, None, gpu.into());
    job.sum(|share| &share.spilled_bytes)
}

/// Whether the job is within its limit less `headroom`, counting a request that is already in this process's share.
pub fn holds(job: &Job, gpu: u8, headroom: u64) -> bool {
    let Some(limit) = job.limit_bytes.known() else { return true };
    let within = |committed: u64| committed.saturating_add(headroom) <= limit;
    within(job.sum(|share| &share.committed_bytes[usize::from(gpu)])) || within(committed_bytes(job, gpu))
}

/// The free and total bytes that a program should be told.
pub fn apparent_memory(job: &Job, gpu: u8, free: u64, total: u64) -> (u64, u64) {
    match job.limit_bytes.known() {
        Some(limit) => (free.min(limit.saturating_sub(committed_bytes(job, gpu))), total.min(limit)),
        None => (free, total),
    }
}
