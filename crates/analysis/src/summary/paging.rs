//! What paging cost one process on one GPU. Its fields are those of the JSON report.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;
use vramscope_trace::{self as trace, PagingCost, View};

use super::frames::Frame;
use super::holders::{Holder, Lists};

/// [`trace::Paging`] says what each figure is.
#[derive(Clone, Debug, Serialize)]
pub struct Paging {
    pub moved_in_bytes: u64,
    pub moved_out_bytes: u64,
    pub stalled_ms: u64,
    /// An estimate.
    pub slowed_ms: u64,
    pub stop_count: u64,
    pub missed_stop_count: u64,
    pub unseen_graph_count: u64,
    pub fits_in_bytes: Option<u64>,
    pub driver_is_too_old: bool,
    pub peak_shared_bytes: u64,
    pub peak_registered_bytes: u64,
    pub unpaged_count: u64,
    /// Largest loss first.
    pub lines: Vec<PagingLine>,
}

/// A line of the user's code that made data move, or that used data in RAM.
#[derive(Clone, Debug, Serialize)]
pub struct PagingLine {
    /// Absent for the costs that have no stack.
    pub frame: Option<Frame>,
    /// Of the stacks through that line, the one that lost most. Innermost first.
    pub stack: Vec<Frame>,
    /// In both directions.
    pub moved_bytes: u64,
    /// Stalled and slowed together, so it is partly an estimate.
    pub lost_ms: u64,
    /// As [`Holder::place`].
    #[serde(skip)]
    pub place: Option<String>,
}

impl Paging {
    pub(super) fn of(usage: &trace::Usage, process: usize, lists: &Lists) -> Self {
        let recorded = usage.paging.unwrap_or_default();
        Self {
            moved_in_bytes: recorded.moved_in_bytes,
            moved_out_bytes: recorded.moved_out_bytes,
            stalled_ms: milliseconds(recorded.stalled_ns),
            slowed_ms: milliseconds(recorded.slowed_ns),
            stop_count: recorded.stop_count,
            missed_stop_count: recorded.missed_stop_count,
            unseen_graph_count: recorded.unseen_graph_count,
            fits_in_bytes: recorded.fits_in_bytes,
            driver_is_too_old: recorded.driver_is_too_old,
            peak_shared_bytes: recorded.peak_shared_bytes,
            peak_registered_bytes: recorded.peak_registered_bytes,
            unpaged_count: recorded.unpaged_count,
            lines: lines(lists.recorded(process, Some(usage.gpu), View::Paging), lists),
        }
    }
}

/// Rounds up, so that a loss never reads as none.
fn milliseconds(nanoseconds: u64) -> u64 {
    nanoseconds.div_ceil(1_000_000)
}

/// Folds together the stacks that pass through the same line of the user's.
fn lines(sites: &[trace::Holder], lists: &Lists) -> Vec<PagingLine> {
    let mut sites = Vec::from_iter(sites);
    sites.sort_by_key(|site| Reverse(site.paging.weight()));

    let mut folded: Vec<(Holder, PagingCost)> = Vec::new();
    let mut positions = HashMap::<Option<Frame>, usize>::new();
    for site in sites {
        let holder = lists.holder(site);
        let position = *positions.entry(holder.frame.clone()).or_insert(folded.len());
        match folded.get_mut(position) {
            Some((_, cost)) => cost.add(site.paging),
            None => folded.push((holder, site.paging)),
        }
    }
    folded.sort_by_key(|(_, cost)| Reverse(cost.weight()));
    folded.into_iter().map(|(holder, cost)| line(holder, cost)).collect()
}

fn line(holder: Holder, cost: PagingCost) -> PagingLine {
    PagingLine {
        place: holder.place(),
        frame: holder.frame,
        stack: holder.stack,
        moved_bytes: cost.moved_bytes,
        lost_ms: milliseconds(cost.lost_ns),
    }
}
