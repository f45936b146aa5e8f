//! What to ask a scheduler for next time.

use serde::Serialize;

use super::{Cause, FindingKind, Outcome, Summary};
use crate::size::{GIB, MIB};

/// vramscope itself runs in the job's cgroup too.
const OWN_RAM: u64 = 64 * MIB;

/// Each is a peak with a tenth added, rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Request {
    /// On the GPU that the job filled most.
    pub gpu_bytes: u64,
    /// For the command and its children, spilled memory included. Under a launcher, that is one rank.
    pub ram_bytes: Option<u64>,
    /// For the largest process.
    pub virtual_bytes: Option<u64>,
    pub is_lower_bound: bool,
}

pub(super) fn for_next_time(summary: &Summary) -> Option<Request> {
    // These findings say more about what to ask for than the peaks do.
    let misleads = summary.findings.iter().any(|finding| {
        let has_failed = finding.out_of_memory.as_ref().is_some_and(|failure| failure.outcome != Outcome::Recovered);
        has_failed || finding.cause == Some(Cause::AddressSpaceLimit) || finding.kind == FindingKind::TakesFreeMemory
    });
    let with_margin = |bytes: u64, step: u64| (bytes.saturating_add(bytes / 10).div_ceil(step)).saturating_mul(step);
    let spilled = summary.usages().map(|(_, usage)| usage.peak_spilled_bytes).fold(0, u64::saturating_add);
    let largest_virtual = summary.largest(|process| process.host.peak_virtual_bytes).map(|(bytes, _)| bytes);
    let fullest = summary.devices.iter().max_by_key(|device| device.peak_bytes).filter(|_| !misleads)?;
    // The card that it ran on was enough, margin or not.
    let capacity = summary.capacity(fullest).unwrap_or(u64::MAX);
    Some(Request {
        gpu_bytes: with_margin(fullest.peak_bytes, 32 * MIB).min(capacity.max(fullest.peak_bytes)),
        ram_bytes: summary
            .host
            .peak_resident_bytes
            .map(|bytes| with_margin(bytes.saturating_add(spilled).saturating_add(OWN_RAM), 32 * MIB)),
        virtual_bytes: largest_virtual.map(|bytes| with_margin(bytes, GIB)),
        is_lower_bound: !summary.succeeded() || !summary.complete || summary.devices.iter().any(|device| !device.exact),
    })
}
