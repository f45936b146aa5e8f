//! What paging cost the whole job on one GPU, and what would stop it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use vramscope_model::Framework;
use vramscope_model::size::{GIB, MIB};

use super::frames::Frame;
use super::paging::Paging;
use super::process::ProcessDevice;
use super::schema::{Device, Summary};
use crate::sums::{round_up, total};

/// Each figure is a sum over the processes that paged.
#[derive(Clone, Debug)]
pub struct PagingToll {
    pub process_count: usize,
    pub moved_in_bytes: u64,
    pub moved_out_bytes: u64,
    pub stalled_ms: u64,
    /// An estimate.
    pub slowed_ms: u64,
    /// What these launches lost is in neither time.
    pub unseen_graph_count: u64,
    /// JAX made some of them, and can be told to launch its kernels one by one.
    pub has_graphs_of_jax: bool,
    /// Largest loss first, without those that have no place or a negligible share.
    pub lines: Vec<LineToll>,
    pub relief: Relief,
}

#[derive(Clone, Debug)]
pub struct LineToll {
    pub frame: Frame,
    pub place: String,
    pub moved_bytes: u64,
    pub lost_ms: u64,
}

/// How much of a GPU the job must have, for none of its data to go to RAM.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relief {
    At(u64),
    /// Several processes' sizes are added up, though they need not peak together.
    AtMost(u64),
    /// The job had not ended, failed or kept growing, so this covers only what it had come to.
    SoFar(u64),
    Unknown,
}

impl PagingToll {
    /// `None` unless data went from this GPU to RAM under paging.
    pub fn of(summary: &Summary, device: &Device) -> Option<Self> {
        let users = summary.users_of(device.index);
        let paged = Vec::from_iter(users.iter().filter_map(|(_, usage)| usage.paging_through_ram()));
        if paged.is_empty() {
            return None;
        }
        let sum = |figure: fn(&Paging) -> u64| total(paged.iter().map(|paging| figure(paging)));
        Some(Self {
            process_count: paged.len(),
            moved_in_bytes: sum(|paging| paging.moved_in_bytes),
            moved_out_bytes: sum(|paging| paging.moved_out_bytes),
            stalled_ms: sum(|paging| paging.stalled_ms),
            slowed_ms: sum(|paging| paging.slowed_ms),
            unseen_graph_count: sum(|paging| paging.unseen_graph_count),
            has_graphs_of_jax: users.iter().any(|(_, usage)| has_graphs_of_jax(usage)),
            lines: lines(&paged),
            relief: relief(summary, device),
        })
    }

    /// It is an estimate unless `slowed_ms` is zero.
    pub fn lost_ms(&self) -> u64 {
        self.stalled_ms.saturating_add(self.slowed_ms)
    }
}

fn has_graphs_of_jax(usage: &ProcessDevice) -> bool {
    let has_graphs = usage.paging_through_ram().is_some_and(|paging| paging.unseen_graph_count > 0);
    has_graphs && usage.pools.iter().any(|pool| pool.framework == Framework::Jax)
}

fn lines(paged: &[&Paging]) -> Vec<LineToll> {
    let mut by_place = BTreeMap::<&str, LineToll>::new();
    for line in paged.iter().flat_map(|paging| &paging.lines) {
        let (Some(frame), Some(place)) = (&line.frame, &line.place) else { continue };
        let nothing = || LineToll { frame: frame.clone(), place: place.clone(), moved_bytes: 0, lost_ms: 0 };
        let sum = by_place.entry(place).or_insert_with(nothing);
        sum.moved_bytes = sum.moved_bytes.saturating_add(line.moved_bytes);
        sum.lost_ms = sum.lost_ms.saturating_add(line.lost_ms);
    }
    let mut lines = Vec::from_iter(by_place.into_values());
    let least_ms = total(lines.iter().map(|line| line.lost_ms)) / 100;
    lines.retain(|line| line.lost_ms >= least_ms);
    lines.sort_by_key(|line| Reverse((line.lost_ms, line.moved_bytes)));
    lines
}

fn relief(summary: &Summary, device: &Device) -> Relief {
    if summary.users_of(device.index).iter().any(|(_, usage)| room_for(usage).is_none()) {
        return Relief::Unknown;
    }
    let bytes = round_up_as_printed(summary.most_at_once_on(device.index, |usage| room_for(usage).unwrap_or(0)));
    if summary.request.as_ref().is_none_or(|request| request.is_lower_bound) {
        Relief::SoFar(bytes)
    } else if summary.most_at_once_on(device.index, |_| 1) > 1 {
        Relief::AtMost(bytes)
    } else {
        Relief::At(bytes)
    }
}

/// A process with nothing pageable, such as one that has only a context, still takes its room.
fn room_for(usage: &ProcessDevice) -> Option<u64> {
    match usage.paging.as_ref().and_then(|paging| paging.fits_in_bytes) {
        Some(bytes) => Some(bytes),
        None if usage.peak_spilled_bytes == 0 => Some(usage.peak_bytes),
        None => None,
    }
}

/// A size is printed to the nearest MiB, or tenth of a GiB. The printed one must be enough when given to `--limit`.
fn round_up_as_printed(bytes: u64) -> u64 {
    if bytes <= GIB {
        return round_up(bytes, MIB);
    }
    let tenths = bytes.saturating_mul(10).div_ceil(GIB);
    tenths.saturating_mul(GIB) / 10
}
