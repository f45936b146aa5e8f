//! What to ask a scheduler for, so that every rank fits.

use std::collections::BTreeMap;

use super::Rank;
use crate::size::{GIB, MIB};
use crate::summary::Request;

/// The largest over ranks, except that ranks which share a host or a GPU add up: Slurm's `--mem` is for a whole node.
pub(super) fn for_all(ranks: &[Rank], all_present: bool) -> Option<Request> {
    // A rank that used a GPU and has no request, as after running out, leaves the job's need unknown.
    if ranks.iter().any(|rank| rank.request.is_none() && !rank.devices.is_empty()) {
        return None;
    }
    let on_gpus = ranks.iter().flat_map(|rank| {
        let fullest = rank.fullest_device().map(|device| &device.uuid);
        rank.devices.iter().map(move |device| {
            let asked = rank.request.filter(|_| fullest == Some(&device.uuid)).map(|request| request.gpu_bytes);
            ((&rank.host_name, &device.uuid), asked.unwrap_or(device.peak_bytes))
        })
    });
    let in_ram = ranks.iter().filter_map(|rank| {
        Some((&rank.host_name, rank.request.map_or(rank.peak_resident_bytes, |request| request.ram_bytes)?))
    });
    let addresses = |rank: &Rank| rank.request.map_or(rank.peak_virtual_bytes, |request| request.virtual_bytes);
    let is_lower_bound = |rank: &Rank| rank.request.map_or(rank.exit_code != Some(0), |own| own.is_lower_bound);
    Some(Request {
        gpu_bytes: largest_sum(on_gpus)?,
        ram_bytes: largest_sum(in_ram).map(|bytes| round_up(bytes, MIB)),
        virtual_bytes: ranks.iter().filter_map(addresses).max().map(|bytes| round_up(bytes, GIB)),
        is_lower_bound: !all_present || ranks.iter().any(is_lower_bound),
    })
}

fn round_up(bytes: u64, step: u64) -> u64 {
    bytes.div_ceil(step).saturating_mul(step)
}

fn largest_sum<K: Ord>(figures: impl Iterator<Item = (K, u64)>) -> Option<u64> {
    let mut sums = BTreeMap::<K, u64>::new();
    for (key, bytes) in figures {
        let sum = sums.entry(key).or_default();
        *sum = sum.saturating_add(bytes);
    }
    sums.into_values().max()
}
