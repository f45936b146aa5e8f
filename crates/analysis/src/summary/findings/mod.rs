//! Things that the user should act on. A healthy job has none.

mod growth;
mod out_of_memory;
mod waste;

use serde::Serialize;
use vramscope_trace::Job;

use super::holders::Lists;
use super::{Holder, Summary};
use crate::size::Size;
pub use out_of_memory::{Cause, OutOfMemory, Outcome};

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// Given for `out_of_memory`.
    pub cause: Option<Cause>,
    pub message: String,
    pub evidence: Vec<String>,
    pub next_step: String,
    pub pid: u32,
    /// An index into `Summary::devices`.
    pub device: Option<usize>,
    #[serde(flatten)]
    pub out_of_memory: Option<OutOfMemory>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    OutOfMemory,
    SteadyGrowth,
    StrayContext,
    TakesFreeMemory,
    OversizedKernelStacks,
    IdleCache,
    PinnedNearLimit,
}

impl FindingKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::OutOfMemory => "Out of memory",
            Self::SteadyGrowth => "Steady growth",
            Self::StrayContext => "Stray context",
            Self::TakesFreeMemory => "Takes what is free",
            Self::OversizedKernelStacks => "Oversized kernel stacks",
            Self::IdleCache => "Idle cache",
            Self::PinnedNearLimit => "Pinned memory",
        }
    }
}

/// One process, as recorded and as summarised.
#[derive(Clone, Copy)]
struct Subject<'a> {
    job: &'a Job,
    lists: &'a Lists<'a>,
    summary: &'a Summary,
    index: usize,
}

impl<'a> Subject<'a> {
    fn recorded(&self) -> &'a vramscope_trace::Process {
        &self.job.processes[self.index]
    }

    fn process(&self) -> &'a super::Process {
        &self.summary.processes[self.index]
    }

    fn finding(
        &self,
        kind: FindingKind,
        device: Option<usize>,
        message: String,
        evidence: Vec<String>,
        next_step: &str,
    ) -> Finding {
        let (pid, next_step) = (self.recorded().pid, next_step.into());
        Finding { kind, cause: None, message, evidence, next_step, pid, device, out_of_memory: None }
    }

    fn capacity(&self, gpu: usize) -> Option<u64> {
        self.summary.capacity(&self.summary.devices[gpu])
    }

    /// The most RAM that the job may have, and what sets that.
    fn ram_limit(&self) -> Option<(u64, &'static str)> {
        let machine = &self.job.machine;
        let limits = [(machine.cgroup_limit_bytes, "cgroup's limit"), (machine.ram_bytes, "machine's RAM")];
        limits.into_iter().filter_map(|(bytes, name)| Some((bytes?, name))).min()
    }

    fn gpu_number(&self, gpu: usize) -> u32 {
        self.summary.devices[gpu].number
    }

    /// Shows why one kernel's stack size costs so much.
    fn stack_product(&self, gpu: usize, bytes: u64) -> Option<String> {
        let gpu = &self.job.gpus[gpu];
        let (sms, threads) = (u64::from(gpu.sm_count?), u64::from(gpu.threads_per_sm?));
        let per_thread = crate::size::grouped(bytes.checked_div(sms * threads)?);
        let threads = crate::size::grouped(threads);
        Some(format!(
            "{per_thread} bytes a thread (with the driver's share) x {threads} threads x {sms} SMs = {}",
            Size(bytes)
        ))
    }
}

pub(super) fn all(job: &Job, lists: &Lists, summary: &Summary) -> Vec<Finding> {
    let subjects = || (0..job.processes.len()).map(|index| Subject { job, lists, summary, index });
    let mut findings = out_of_memory::gravest(subjects());
    for subject in subjects() {
        findings.extend(growth::findings(subject));
        findings.extend(waste::findings(subject));
    }
    findings
}

/// Lists the three places that hold most.
fn largest_places<'a>(holders: impl IntoIterator<Item = &'a Holder>) -> Option<String> {
    let places = Holder::by_place(holders);
    let named: Vec<String> =
        places.iter().take(3).map(|(place, bytes)| format!("{} by {place}", Size(*bytes))).collect();
    (!named.is_empty()).then(|| named.join("; "))
}
