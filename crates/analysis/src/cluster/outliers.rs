//! The rank whose memory is least like the others'.

use serde::Serialize;

use super::Rank;
use crate::size::MIB;
use crate::summary::Part;

/// An outlier differs from the median by a tenth of it, and by at least this much.
const LEAST_DIFFERENCE: u64 = 64 * MIB;

/// How one figure varies over the ranks that have it.
#[derive(Clone, Debug, Serialize)]
pub struct Spread {
    pub lowest_bytes: u64,
    /// The lower of the two middle figures, if their number is even.
    pub median_bytes: u64,
    pub highest_bytes: u64,
    pub outlier: Option<Outlier>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Outlier {
    pub rank: Option<u32>,
    pub host_name: String,
    pub trace: String,
    pub peak_bytes: u64,
    /// From the median, up or down.
    pub distance_bytes: u64,
    /// On a GPU, the part that differs most from the median rank's.
    pub part: Option<Part>,
}

pub(super) fn on_gpus(ranks: &[Rank]) -> Option<Spread> {
    let unused = |rank: &Rank| rank.complete.then_some(0);
    let figure = |rank: &Rank| rank.fullest_device().map(|device| device.peak_bytes).or(unused(rank));
    spread(ranks, figure, most_different_part).filter(|spread| spread.highest_bytes > 0)
}

pub(super) fn in_ram(ranks: &[Rank]) -> Option<Spread> {
    spread(ranks, |rank| rank.peak_resident_bytes, |_, _| None)
}

fn spread(
    ranks: &[Rank],
    figure: impl Fn(&Rank) -> Option<u64>,
    explain: fn(&Rank, &Rank) -> Option<Part>,
) -> Option<Spread> {
    let mut figures: Vec<(u64, &Rank)> = ranks.iter().filter_map(|rank| Some((figure(rank)?, rank))).collect();
    figures.sort_by_key(|&(bytes, _)| bytes);
    let (lowest, highest) = (*figures.first()?, *figures.last()?);
    let (median_bytes, median) = figures[(figures.len() - 1) / 2];
    // A high rank is the one that will run out. A low one that stopped early is no surprise.
    let low = Some(lowest).filter(|(_, rank)| rank.exit_code == Some(0));
    let stands_out =
        |&(bytes, _): &(u64, &Rank)| bytes.abs_diff(median_bytes) >= LEAST_DIFFERENCE.max(median_bytes / 10);
    let outlier = [highest].into_iter().chain(low).find(stands_out).map(|(peak_bytes, rank)| Outlier {
        rank: rank.placement.rank,
        host_name: rank.host_name.clone(),
        trace: rank.trace.clone(),
        peak_bytes,
        distance_bytes: peak_bytes.abs_diff(median_bytes),
        part: explain(rank, median),
    });
    Some(Spread { lowest_bytes: lowest.0, median_bytes, highest_bytes: highest.0, outlier })
}

fn most_different_part(rank: &Rank, median: &Rank) -> Option<Part> {
    let (own, usual) = (rank.fullest_device()?, median.fullest_device()?);
    let (own_parts, usual_parts) = (own.at_peak.as_ref()?, usual.at_peak.as_ref()?);
    let differences =
        Part::ALL.into_iter().filter_map(|part| Some((own_parts.get(part)?.abs_diff(usual_parts.get(part)?), part)));
    differences.max().filter(|&(bytes, _)| bytes > own.peak_bytes.abs_diff(usual.peak_bytes) / 2).map(|(_, part)| part)
}
