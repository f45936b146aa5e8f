//! A cache that holds much of the peak, with nothing in it.

use vramscope_model::size::{GIB, Size};
use vramscope_model::{Part, Refuser};

use super::levers;
use super::subject::{Subject, Wording};
use crate::summary::finding::{Finding, FindingKind};
use crate::summary::process::ProcessDevice;

const LEAST_IDLE: u64 = GIB;

struct Cache {
    name: String,
    idle_bytes: u64,
    next_step: String,
}

pub(super) fn finding(subject: Subject, usage: &ProcessDevice) -> Option<Finding> {
    // A pool that refused an array was too small, however much of it was idle.
    let was_refused = subject.recorded().last_failure.as_ref().is_some_and(|last| last.refuser == Refuser::Pool);
    if was_refused && subject.has_failed() {
        return None;
    }
    let cache = idlest_cache(subject, usage);
    let is_third_of_peak = cache.idle_bytes >= usage.peak_bytes / 3;
    if cache.idle_bytes < LEAST_IDLE || !is_third_of_peak {
        return None;
    }
    let percent = 100.0 * cache.idle_bytes as f64 / usage.peak_bytes as f64;
    let wording = Wording {
        message: format!(
            "{} lay idle in {} at the peak on GPU {}.",
            Size(cache.idle_bytes),
            cache.name,
            subject.gpu_number(usage.index)
        ),
        evidence: vec![format!("{percent:.0}% of the {} peak", Size(usage.peak_bytes))],
        next_step: cache.next_step,
    };
    Some(subject.finding(FindingKind::IdleCache, Some(usage.index), wording))
}

fn idlest_cache(subject: Subject, usage: &ProcessDevice) -> Cache {
    let idle_bytes = never_filled_by_arrays(usage);
    let of_framework = match usage.idlest_pool() {
        Some(pool) => Cache {
            name: format!("{}'s cache", pool.framework.name()),
            idle_bytes,
            next_step: levers::to_hold_less(subject, usage.index, pool),
        },
        // Format 1 lists no pools, and its tensors are PyTorch's.
        None => Cache {
            name: "PyTorch's cache".into(),
            idle_bytes,
            next_step: "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or call torch.cuda.empty_cache() \
                        between phases."
                .into(),
        },
    };
    let of_driver = Cache {
        name: "the driver's pools".into(),
        idle_bytes: usage.at_peak.bytes(Part::PoolCache),
        next_step: "Lower the pool's release threshold, or call cudaMemPoolTrimTo between phases.".into(),
    };
    if of_framework.idle_bytes > of_driver.idle_bytes { of_framework } else { of_driver }
}

/// Arrays and the card need not peak together. Cache that arrays filled at any time was needed, even if it stood idle
/// at the card's peak, and so were private pools. What was spilled is not on the card at all.
fn never_filled_by_arrays(usage: &ProcessDevice) -> u64 {
    let (Some(cache), Some(tensor_peak)) = (usage.tensor_cache, usage.peak_tensor_bytes) else { return 0 };
    // Paging gives idle cache no memory.
    if usage.is_paged() {
        return 0;
    }
    if usage.pools.is_empty() {
        return cache.total().saturating_sub(tensor_peak).saturating_sub(usage.peak_spilled_bytes);
    }
    usage.peak_bytes.saturating_sub(usage.need_bytes).min(cache.idle_bytes)
}
