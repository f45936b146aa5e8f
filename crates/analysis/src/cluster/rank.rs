//! The little that is kept of each trace, so that thousands fit in memory.

use serde::Serialize;
use vramscope_trace::{self as trace, Placement, Trace};

use crate::summary::{Cause, FindingKind, Ledger, Outcome, Request, Summary, summarize};

#[derive(Clone, Debug, Serialize)]
pub struct Rank {
    /// The file that it was read from.
    pub trace: String,
    #[serde(flatten)]
    pub placement: Placement,
    pub host_name: String,
    pub command: Vec<String>,
    pub started_unix_ms: u64,
    pub duration_ms: u64,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub complete: bool,
    /// For a rank that failed: when it ran out of memory, or else when it ended.
    pub failed_unix_ms: Option<u64>,
    pub devices: Vec<RankDevice>,
    pub peak_resident_bytes: Option<u64>,
    /// The largest process's.
    pub peak_virtual_bytes: Option<u64>,
    /// The first of each kind, among those that need no stacks.
    pub findings: Vec<RankFinding>,
    pub request: Option<Request>,
    #[serde(skip)]
    pub(super) pid: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RankDevice {
    pub number: u32,
    pub uuid: String,
    pub name: Option<String>,
    pub total_bytes: Option<u64>,
    pub peak_bytes: u64,
    pub exact: bool,
    /// The largest process's ledger.
    pub at_peak: Option<Ledger>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RankFinding {
    pub kind: FindingKind,
    pub cause: Option<Cause>,
    pub message: String,
    pub next_step: String,
    #[serde(skip)]
    pub is_fatal: bool,
}

impl Rank {
    pub fn new(trace: String, job: trace::Job) -> Self {
        let summary = summarize(&Trace { job, ..Trace::default() });
        let devices = summary.devices.iter().map(|device| RankDevice {
            number: device.number,
            uuid: device.uuid.clone(),
            name: device.name.clone(),
            total_bytes: device.total_bytes,
            peak_bytes: device.peak_bytes,
            exact: device.exact,
            at_peak: summary.users_of(device.index).first().map(|(_, usage)| usage.at_peak.clone()),
        });
        Self {
            trace,
            started_unix_ms: summary.started_unix_ms,
            duration_ms: summary.duration_ms,
            exit_code: summary.exit_code,
            signal: summary.signal,
            complete: summary.complete,
            failed_unix_ms: failed_ms(&summary).map(|ms| summary.started_unix_ms.saturating_add(ms)),
            devices: devices.collect(),
            peak_resident_bytes: summary.host.peak_resident_bytes,
            peak_virtual_bytes: summary.largest(|process| process.host.peak_virtual_bytes).map(|(bytes, _)| bytes),
            findings: findings(&summary),
            request: summary.request,
            pid: summary.processes.first().map(|process| process.pid),
            placement: summary.placement,
            host_name: summary.host_name,
            command: summary.command,
        }
    }

    /// When it ended, or when its trace was last written.
    pub(super) fn last_seen_unix_ms(&self) -> u64 {
        self.started_unix_ms.saturating_add(self.duration_ms)
    }

    pub(super) fn is_unfinished(&self) -> bool {
        self.exit_code.is_none() && self.signal.is_none()
    }

    pub(super) fn fullest_device(&self) -> Option<&RankDevice> {
        self.devices.iter().max_by_key(|device| device.peak_bytes)
    }
}

/// A rank that runs out of memory can take longer to exit than the ranks that it brings down.
fn failed_ms(summary: &Summary) -> Option<u64> {
    let failures = summary.findings.iter().filter_map(|finding| finding.out_of_memory.as_ref());
    let ran_out =
        failures.filter(|failure| failure.outcome == Outcome::Fatal).filter_map(|failure| failure.at_ms).min();
    let ended = (summary.exit_code.is_some() || summary.signal.is_some()).then_some(summary.duration_ms);
    ran_out.or(ended).filter(|_| !summary.succeeded())
}

fn findings(summary: &Summary) -> Vec<RankFinding> {
    let mut kept = Vec::<RankFinding>::new();
    for finding in &summary.findings {
        if kept.iter().all(|other| other.kind != finding.kind) {
            kept.push(RankFinding {
                kind: finding.kind,
                cause: finding.cause,
                message: finding.message.clone(),
                next_step: finding.next_step.clone(),
                is_fatal: finding.out_of_memory.as_ref().is_some_and(|failure| failure.outcome == Outcome::Fatal),
            });
        }
    }
    kept
}
