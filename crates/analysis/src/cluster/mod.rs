//! Many traces side by side: the ranks of each job, and the ones that stand out.

mod launches;
mod outliers;
mod rank;
mod request;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use crate::summary::{Request, SCHEMA};
pub use outliers::{Outlier, Spread};
pub use rank::{Rank, RankDevice, RankFinding};

/// Two hosts' clocks may be this far apart.
const CLOCK_DOUBT_MS: u64 = 100;

#[derive(Clone, Debug, Serialize)]
pub struct Cluster {
    pub schema: u32,
    /// Earliest first.
    pub jobs: Vec<Job>,
    /// Traces that no launcher gave a rank. They are not compared with each other.
    pub unranked: Vec<Rank>,
    pub unreadable: Vec<Unreadable>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unreadable {
    pub trace: String,
    pub error: String,
}

/// One launch.
#[derive(Clone, Debug, Serialize)]
pub struct Job {
    pub job_id: Option<String>,
    /// How many ranks the launcher started.
    pub rank_count: Option<u32>,
    pub host_count: usize,
    /// From the first rank's start to the last one's end.
    pub duration_ms: u64,
    pub ranks: Vec<Rank>,
    /// If `rank_count` is unknown, only those below the highest rank that was read.
    pub missing_ranks: Vec<RankRange>,
    pub failed_ranks: Vec<RankRange>,
    /// Their traces stop before they did.
    pub unfinished_ranks: Vec<RankRange>,
    /// They ended, but their figures may lack something.
    pub incomplete_ranks: Vec<RankRange>,
    pub first_failure: Option<FirstFailure>,
    /// Over each rank's fullest GPU.
    pub device_peaks: Option<Spread>,
    pub resident_peaks: Option<Spread>,
    pub shared_devices: Vec<SharedDevice>,
    pub findings: Vec<SharedFinding>,
    /// Enough for every rank. `ram_bytes` is for all the ranks on one host.
    pub request: Option<Request>,
    /// Another job here has the same ID, size and command and ran at the same time, so ranks may be in the wrong one.
    pub ambiguous: bool,
}

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct RankRange {
    pub first: u32,
    pub last: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct FirstFailure {
    pub rank: Option<u32>,
    pub host_name: String,
    pub trace: String,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Since the first rank started.
    pub at_ms: u64,
    /// How much later the next rank failed.
    pub lead_ms: Option<u64>,
    /// False if a rank is missing or its trace stops sooner, or another host failed too soon after to trust the clocks.
    pub certain: bool,
    pub out_of_memory: Option<RankFinding>,
}

/// A GPU that several ranks used.
#[derive(Clone, Debug, Serialize)]
pub struct SharedDevice {
    pub host_name: String,
    pub uuid: String,
    pub total_bytes: Option<u64>,
    pub ranks: Vec<RankRange>,
    /// An upper bound, as the peaks need not have come together.
    pub sum_of_peaks_bytes: u64,
}

/// A kind and cause of finding, in the words of the lowest rank that has it.
#[derive(Clone, Debug, Serialize)]
pub struct SharedFinding {
    pub ranks: Vec<RankRange>,
    #[serde(flatten)]
    pub finding: RankFinding,
}

pub fn merge(mut traces: Vec<Rank>, unreadable: Vec<Unreadable>) -> Cluster {
    // A copy of a trace is not a second run.
    let mut seen = HashSet::new();
    traces.retain(|rank| {
        let place = (rank.placement.job_id.clone(), rank.placement.rank, rank.host_name.clone());
        seen.insert((place, rank.pid, rank.started_unix_ms, rank.duration_ms, rank.command.clone()))
    });
    let (ranked, unranked) = traces.into_iter().partition(|rank| rank.placement.rank.is_some());
    let launches = launches::split(ranked);
    let ambiguous = ambiguous(&launches);
    let jobs = launches.into_iter().zip(ambiguous).map(|(ranks, ambiguous)| job(ranks, ambiguous)).collect();
    Cluster { schema: SCHEMA, jobs, unranked, unreadable }
}

/// Each launch has its ranks in order of their start.
fn ambiguous(launches: &[Vec<Rank>]) -> Vec<bool> {
    let mut ambiguous = vec![false; launches.len()];
    let mut latest = BTreeMap::new();
    for (at, ranks) in launches.iter().enumerate() {
        let first = &ranks[0];
        let key = (&first.placement.job_id, first.placement.rank_count, &first.command);
        if let Some(earlier) = latest.insert(key, at)
            && launches[earlier].iter().all(|rank| rank.last_seen_unix_ms() > first.started_unix_ms)
        {
            (ambiguous[earlier], ambiguous[at]) = (true, true);
        }
    }
    ambiguous
}

fn job(mut ranks: Vec<Rank>, ambiguous: bool) -> Job {
    let (started, placement) = (ranks[0].started_unix_ms, ranks[0].placement.clone());
    ranks.sort_by_key(|rank| rank.placement.rank);
    let missing_ranks = missing(&ranks, placement.rank_count);
    let those = |test: fn(&Rank) -> bool| ranges(ranks.iter().filter(|rank| test(rank)));
    Job {
        job_id: placement.job_id,
        rank_count: placement.rank_count,
        host_count: BTreeSet::from_iter(ranks.iter().map(|rank| &rank.host_name)).len(),
        duration_ms: ranks.iter().map(Rank::last_seen_unix_ms).fold(started, u64::max) - started,
        failed_ranks: those(|rank| rank.failed_unix_ms.is_some()),
        unfinished_ranks: those(Rank::is_unfinished),
        incomplete_ranks: those(|rank| !rank.complete && !rank.is_unfinished()),
        first_failure: first_failure(&ranks, started, missing_ranks.is_empty()),
        request: request::for_all(&ranks, missing_ranks.is_empty()),
        missing_ranks,
        device_peaks: outliers::on_gpus(&ranks),
        resident_peaks: outliers::in_ram(&ranks),
        shared_devices: shared_devices(&ranks),
        findings: shared_findings(&ranks),
        ambiguous,
        ranks,
    }
}

/// Joins neighbours among ranks that are in order.
fn ranges<'a>(ranks: impl IntoIterator<Item = &'a Rank>) -> Vec<RankRange> {
    let mut ranges = Vec::<RankRange>::new();
    for number in ranks.into_iter().filter_map(|rank| rank.placement.rank) {
        match ranges.last_mut() {
            Some(range) if number - range.last <= 1 => range.last = number,
            _ => ranges.push(RankRange { first: number, last: number }),
        }
    }
    ranges
}

fn missing(ranks: &[Rank], count: Option<u32>) -> Vec<RankRange> {
    let mut gaps = Vec::new();
    let mut next = 0;
    let numbers = ranks.iter().filter_map(|rank| rank.placement.rank);
    for number in numbers.filter(|&number| count.is_none_or(|count| number < count)).chain(count) {
        if number > next {
            gaps.push(RankRange { first: next, last: number - 1 });
        }
        next = number.saturating_add(1);
    }
    gaps
}

fn first_failure(ranks: &[Rank], started: u64, all_present: bool) -> Option<FirstFailure> {
    let mut failures: Vec<(u64, &Rank)> = ranks.iter().filter_map(|rank| Some((rank.failed_unix_ms?, rank))).collect();
    failures.sort_by_key(|&(at, _)| at);
    let (&(at, first), others) = failures.split_first()?;
    let too_close = |&(then, other): &(u64, &Rank)| {
        then == at || (then - at < CLOCK_DOUBT_MS && other.host_name != first.host_name)
    };
    let stops_sooner = |rank: &Rank| rank.is_unfinished() && rank.last_seen_unix_ms() < at;
    Some(FirstFailure {
        rank: first.placement.rank,
        host_name: first.host_name.clone(),
        trace: first.trace.clone(),
        exit_code: first.exit_code,
        signal: first.signal,
        at_ms: at - started,
        lead_ms: others.first().map(|(then, _)| then - at),
        certain: all_present && !others.iter().any(too_close) && !ranks.iter().any(stops_sooner),
        out_of_memory: first.findings.iter().find(|finding| finding.is_fatal).cloned(),
    })
}

fn shared_devices(ranks: &[Rank]) -> Vec<SharedDevice> {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for rank in ranks {
        for device in &rank.devices {
            users.entry((&rank.host_name, &device.uuid)).or_default().push((rank, device));
        }
    }
    let shared =
        users.into_iter().filter(|(_, users)| users.len() > 1).map(|((host_name, uuid), users)| SharedDevice {
            host_name: host_name.clone(),
            uuid: uuid.clone(),
            total_bytes: users[0].1.total_bytes,
            ranks: ranges(users.iter().map(|&(rank, _)| rank)),
            sum_of_peaks_bytes: users.iter().map(|(_, device)| device.peak_bytes).fold(0, u64::saturating_add),
        });
    let mut shared = Vec::from_iter(shared);
    shared.sort_by_key(|device| std::cmp::Reverse(device.sum_of_peaks_bytes));
    shared
}

fn shared_findings(ranks: &[Rank]) -> Vec<SharedFinding> {
    let mut groups = Vec::<(&RankFinding, Vec<&Rank>)>::new();
    for rank in ranks {
        for finding in &rank.findings {
            let key = |finding: &RankFinding| (finding.kind, finding.cause, finding.is_fatal);
            match groups.iter_mut().find(|(first, _)| key(first) == key(finding)) {
                Some((_, ranks)) => ranks.push(rank),
                None => groups.push((finding, vec![rank])),
            }
        }
    }
    groups
        .into_iter()
        .map(|(finding, ranks)| SharedFinding { ranks: ranges(ranks), finding: finding.clone() })
        .collect()
}
