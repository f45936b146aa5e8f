//! Why a request for memory failed.

use serde::Serialize;
use vramscope_trace::{Failure, Need, Refuser, View};

use super::{Finding, FindingKind, Subject, largest_places};
use crate::size::{GIB, MIB, Size};
use crate::summary::{Frame, Holder, Ledger, Part};

/// Address space that a process has once CUDA has made its first context, rounded up.
const CONTEXT_ADDRESS_SPACE: u64 = 14 * GIB;
const HOLDERS_SHOWN: usize = 20;

/// In order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    AddressSpaceLimit,
    HostMemory,
    RequestExceedsDevice,
    KernelStacks,
    Fragmentation,
    Limit,
    OtherProcesses,
    DeviceFull,
}

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The process got no more memory, and failed.
    Fatal,
    /// A kernel did not run, and the process went on to report success.
    Unnoticed,
    /// The process went on.
    Recovered,
}

#[derive(Clone, Debug, Serialize)]
pub struct OutOfMemory {
    pub outcome: Outcome,
    pub at_ms: Option<u64>,
    pub call: Option<String>,
    pub requested_bytes: Option<u64>,
    pub stack: Vec<Frame>,
    /// The largest holders at that instant.
    pub holders: Vec<Holder>,
    pub tensor_holders: Vec<Holder>,
    /// For `address_space_limit`: the process needs at least this much.
    pub least_address_limit_bytes: Option<u64>,
}

/// Failures that the job recovered from are only a distraction beside one that ended it.
pub(super) fn gravest<'a>(subjects: impl Iterator<Item = Subject<'a>>) -> Vec<Finding> {
    let finding = |subject: Subject| {
        let in_cuda = subject.recorded().last_failure.as_ref().map(|failure| Case::new(subject, failure).finding());
        let is_fatal = in_cuda.as_ref().and_then(outcome) == Some(Outcome::Fatal);
        let on_host = || refused_outside_cuda(subject).or_else(|| killed_near_the_end_of_ram(subject));
        (!is_fatal).then(on_host).flatten().or(in_cuda)
    };
    let mut findings: Vec<Finding> = subjects.filter_map(finding).collect();
    findings.sort_by_key(|finding| finding.out_of_memory.as_ref().map(|failure| (failure.outcome, failure.at_ms)));
    if findings.first().and_then(outcome) == Some(Outcome::Fatal) {
        findings.retain(|finding| outcome(finding) != Some(Outcome::Recovered));
    }
    findings
}

fn outcome(finding: &Finding) -> Option<Outcome> {
    finding.out_of_memory.as_ref().map(|failure| failure.outcome)
}

fn failed(subject: Subject) -> bool {
    let process = subject.recorded();
    match process.exit_code {
        Some(code) => code != 0,
        None => process.ended_ms.is_some(),
    }
}

/// A finding about a process that died of the host's limits, with no failed driver call to show for it.
fn outside_cuda(subject: Subject, cause: Cause, message: String, evidence: String, next_step: &str) -> Finding {
    let failure = OutOfMemory {
        outcome: Outcome::Fatal,
        at_ms: subject.recorded().ended_ms,
        call: None,
        requested_bytes: None,
        stack: Vec::new(),
        holders: Vec::new(),
        tensor_holders: Vec::new(),
        least_address_limit_bytes: subject
            .recorded()
            .host
            .refused_virtual_bytes
            .filter(|_| cause == Cause::AddressSpaceLimit),
    };
    let finding = subject.finding(FindingKind::OutOfMemory, None, message, vec![evidence], next_step);
    Finding { cause: Some(cause), out_of_memory: Some(failure), ..finding }
}

/// The limit can also stop a program as it loads its libraries, before CUDA has started.
fn refused_outside_cuda(subject: Subject) -> Option<Finding> {
    let host = &subject.recorded().host;
    let (limit, needed) = (host.address_limit_bytes?, host.refused_virtual_bytes?);
    let was_in_cuda =
        subject.recorded().last_failure.as_ref().is_some_and(|last| last.refuser == Refuser::AddressSpace);
    (failed(subject) && needed > limit && !was_in_cuda).then(|| {
        let limit = Size(limit);
        let message =
            format!("The address-space limit (ulimit -v) of {limit} refused a mapping, and the process then failed.");
        let evidence = format!("the address space would have reached {}", Size(needed));
        outside_cuda(subject, Cause::AddressSpaceLimit, message, evidence, &raise_address_limit(needed))
    })
}

/// The kernel's out-of-memory killer leaves no trace in the process. It picks the largest.
fn killed_near_the_end_of_ram(subject: Subject) -> Option<Finding> {
    let (limit, name) = subject.ram_limit()?;
    let (peak, own) = (subject.summary.host.peak_resident_bytes?, subject.recorded());
    let largest = subject.job.processes.iter().max_by_key(|process| process.host.peak_resident_bytes)?;
    let was_killed =
        own.exit_code.is_none() && own.ended_ms.is_some() && (subject.index > 0 || subject.summary.signal == Some(9));
    (was_killed && largest.pid == own.pid && !subject.summary.succeeded() && peak >= limit / 10 * 8).then(|| {
        let message = "The process was killed, most likely by the kernel for lack of RAM. The GPU was not the problem.";
        let evidence = format!("the job held at least {} of the {name}, {}", Size(peak), Size(limit));
        outside_cuda(
            subject,
            Cause::HostMemory,
            message.into(),
            evidence,
            "Ask for more RAM (--mem), or hold less on the host.",
        )
    })
}

fn raise_address_limit(needed: u64) -> String {
    let gib = needed.div_ceil(GIB);
    format!("Ask for at least {gib} GiB (ulimit -v {}). That is a lower bound, as the job stopped here.", gib << 20)
}

struct Case<'a> {
    subject: Subject<'a>,
    failure: &'a Failure,
    ledger: Ledger,
    /// The failed call, as a holder of nothing.
    caller: Option<Holder>,
    card_bytes: Option<u64>,
    /// What was asked for, or the tensor behind it.
    wanted: Option<u64>,
}

impl<'a> Case<'a> {
    fn new(subject: Subject<'a>, failure: &'a Failure) -> Self {
        Self {
            subject,
            failure,
            ledger: Ledger::from_counters(&failure.counters),
            caller: subject.lists.holders(subject.index, failure.gpu, View::FailedCall).into_iter().next(),
            card_bytes: failure.gpu.and_then(|gpu| subject.job.gpus[gpu].total_bytes),
            wanted: failure.tensor_bytes.or(failure.requested_bytes),
        }
    }

    fn list(&self, view: View) -> Vec<Holder> {
        self.subject.lists.holders(self.subject.index, self.failure.gpu, view)
    }

    fn idle_cache(&self) -> u64 {
        let counters = &self.failure.counters;
        counters.tensor_cache.saturating_sub(counters.tensors).saturating_add(self.ledger.bytes(Part::PoolCache))
    }

    fn held_by_others(&self) -> Option<u64> {
        Some(self.card_bytes?.saturating_sub(self.failure.free_bytes?).saturating_sub(self.failure.job_bytes))
    }

    /// How much more would have had to be free.
    fn shortfall(&self) -> u64 {
        let under_limit =
            self.subject.job.options.limit_bytes.map(|limit| limit.saturating_sub(self.failure.job_bytes));
        let free = [self.failure.free_bytes, under_limit].into_iter().flatten().min();
        self.wanted.unwrap_or(0).saturating_sub(free.unwrap_or(0))
    }

    /// Kernel stacks beyond what ordinary kernels need.
    fn excess_stacks(&self) -> Option<u64> {
        let threads = self.subject.summary.devices[self.failure.gpu?].resident_threads?;
        let stacks = self.ledger.bytes(Part::KernelStacks);
        (stacks >= threads.saturating_mul(4096)).then(|| stacks - threads * 2304)
    }

    fn exceeds_device(&self) -> bool {
        self.failure.need == Need::Allocation
            && self.wanted.zip(self.card_bytes).is_some_and(|(wanted, card)| wanted > card)
    }

    fn cause(&self) -> Cause {
        let failure = self.failure;
        let host = &self.subject.recorded().host;
        // The driver's threads and its malloc also need addresses, and fail out of the hook's sight.
        let addresses_ran_low = host.address_limit_bytes.zip(failure.virtual_bytes).is_some_and(|(limit, used)| {
            limit.saturating_sub(used) < 128 * MIB && failure.refuser == Refuser::Driver && self.shortfall() == 0
        });
        let capacity = failure.gpu.and_then(|gpu| self.subject.capacity(gpu)).unwrap_or(0);
        // Waste is the cause if the request would have fitted without it, and there is enough to be worth mending.
        let decisive = self.shortfall().max((capacity / 20).clamp(32 * MIB, 512 * MIB));
        let is_allocation = failure.need == Need::Allocation;
        // The driver keeps a few MiB of every card for itself.
        let others = self.held_by_others().filter(|&bytes| bytes >= self.shortfall().max(64 * MIB));
        // A job that all but fills the card has only itself to blame, though a little more would have served.
        let others = others.filter(|&bytes| bytes >= capacity / 10 || self.wanted >= Some(failure.job_bytes));
        if host.address_limit_bytes.is_some() && (failure.refuser == Refuser::AddressSpace || addresses_ran_low) {
            Cause::AddressSpaceLimit
        } else if failure.refuser == Refuser::RamGuard
            || matches!(failure.need, Need::Pinned | Need::Managed | Need::Start)
        {
            Cause::HostMemory
        } else if self.exceeds_device() {
            Cause::RequestExceedsDevice
        } else if failure.need == Need::KernelStacks || self.excess_stacks().is_some_and(|excess| excess >= decisive) {
            Cause::KernelStacks
        } else if is_allocation && self.idle_cache() >= decisive {
            Cause::Fragmentation
        } else if failure.refuser == Refuser::Limit {
            Cause::Limit
        } else if others.is_some() {
            Cause::OtherProcesses
        } else {
            Cause::DeviceFull
        }
    }

    fn outcome(&self) -> Outcome {
        let was_launch = self.failure.call.contains("Launch");
        match (failed(self.subject), self.failure.recovered) {
            (true, false) => Outcome::Fatal,
            (false, false) if was_launch => Outcome::Unnoticed,
            _ => Outcome::Recovered,
        }
    }

    fn least_address_limit(&self) -> u64 {
        let host = &self.subject.recorded().host;
        let starting = matches!(self.failure.need, Need::Start | Need::Context) && !self.subject.job.options.slim;
        let refused = host.refused_virtual_bytes.max(host.address_limit_bytes.map(|limit| limit.saturating_add(1)));
        refused.unwrap_or(0).max(if starting { CONTEXT_ADDRESS_SPACE } else { 0 })
    }

    /// The cause in a sentence, and the next step.
    fn explain(&self, cause: Cause) -> (String, String) {
        let size = |bytes: Option<u64>| bytes.map_or("an unknown amount".into(), |bytes| Size(bytes).to_string());
        let options = &self.subject.job.options;
        let (reason, next_step) = match cause {
            Cause::AddressSpaceLimit if self.exceeds_device() => (
                format!(
                    "The address-space limit (ulimit -v) stopped it first, but it is also larger than \
                     the whole card, {}.",
                    size(self.card_bytes)
                ),
                "Check how that size is computed, or work on the data in pieces.",
            ),
            Cause::AddressSpaceLimit => {
                let limit = size(self.subject.recorded().host.address_limit_bytes);
                let slim = if options.slim { "" } else { " Or keep the limit, and run with `vramscope run --slim`." };
                let reason =
                    format!("The GPU was not the problem: the address-space limit (ulimit -v) of {limit} was.");
                return (reason, raise_address_limit(self.least_address_limit()) + slim);
            }
            Cause::HostMemory if self.failure.refuser == Refuser::RamGuard => (
                "The GPU was full, and spilling more would have left too little RAM.".into(),
                "Ask for more RAM, or make the data smaller.",
            ),
            Cause::HostMemory => (
                "The host's memory ran out, not the GPU's.".into(),
                "Pin less memory, or ask for more RAM. `vramscope doctor` shows this machine's limits.",
            ),
            Cause::RequestExceedsDevice => (
                format!("That one request is larger than the whole card, {}.", size(self.card_bytes)),
                "Check how that size is computed, or work on the data in pieces.",
            ),
            Cause::KernelStacks => (
                "The driver reserves a kernel's stack for every thread that the card can run, and that left no room."
                    .into(),
                "A smaller grid will not help. Shrink the kernel's local arrays or recursion \
                 (nvcc -Xptxas -v shows its stack frame).",
            ),
            Cause::Fragmentation => (
                format!("{} was idle in the cache, but in pieces that were too small.", Size(self.idle_cache())),
                if self.failure.counters.tensor_cache > 0 {
                    "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or allocate long-lived tensors first."
                } else {
                    "Synchronise and trim the pool (cudaMemPoolTrimTo), or allocate long-lived buffers first."
                },
            ),
            Cause::Limit => (
                format!("It would have passed the --limit of {}.", size(options.limit_bytes)),
                "Raise the limit, add --spill, or let `vramscope need -- COMMAND` find what the job needs.",
            ),
            Cause::OtherProcesses => (
                format!("Processes outside this job held {} of the card.", size(self.held_by_others())),
                "`vramscope ps` shows who they are. Wait for them, or choose another GPU with CUDA_VISIBLE_DEVICES.",
            ),
            Cause::DeviceFull => (
                "The job had filled the card.".into(),
                "Shrink the largest holders, or run with `vramscope run --spill` to put the overflow in RAM.",
            ),
        };
        (reason, next_step.into())
    }

    fn evidence(&self, cause: Cause, holders: &[Holder], tensors: &[Holder]) -> Vec<String> {
        let failure = self.failure;
        let mut lines = vec![self.caller.as_ref().and_then(Holder::place).map(|place| format!("called from {place}"))];
        match cause {
            Cause::AddressSpaceLimit => {
                let refused = self.subject.recorded().host.refused_virtual_bytes;
                lines.push(refused.map(|bytes| format!("the address space would have reached {}", Size(bytes))));
            }
            Cause::HostMemory | Cause::RequestExceedsDevice => {}
            Cause::KernelStacks => {
                let held = holders.iter().find(|holder| holder.part == Part::KernelStacks);
                let growing = failure.need == Need::KernelStacks;
                let (culprit, bytes) =
                    if growing { (self.caller.as_ref(), self.wanted) } else { (held, held.map(|held| held.bytes)) };
                lines.push(culprit.and_then(|holder| holder.kernel.as_ref()).map(|kernel| format!("kernel {kernel}")));
                lines.push(failure.gpu.zip(bytes).and_then(|(gpu, bytes)| self.subject.stack_product(gpu, bytes)));
            }
            Cause::Fragmentation => {
                lines.push(
                    largest_places(&self.list(View::CachePins))
                        .map(|places| format!("idle cache pinned by live tensors: {places}")),
                );
            }
            Cause::Limit | Cause::OtherProcesses | Cause::DeviceFull => {
                let free = failure
                    .free_bytes
                    .filter(|_| cause != Cause::Limit)
                    .map(|free| format!(", and {} was free", Size(free)));
                lines.push(Some(format!("the job held {}{}", Size(failure.job_bytes), free.unwrap_or_default())));
                let allocations = holders.iter().filter(|holder| holder.part == Part::Allocations);
                lines.push(
                    largest_places(tensors)
                        .or_else(|| largest_places(allocations))
                        .map(|places| format!("largest holders: {places}")),
                );
            }
        }
        // PyTorch asks twice for a tensor before it gives up.
        let attempts = 1 + u64::from(failure.tensor_bytes.is_some());
        let earlier = self.subject.recorded().failure_count.saturating_sub(attempts);
        lines.push((earlier > 0).then(|| {
            format!("it went on after {earlier} earlier {}", if earlier == 1 { "failure" } else { "failures" })
        }));
        lines.into_iter().flatten().collect()
    }

    fn finding(&self) -> Finding {
        let (failure, cause, outcome) = (self.failure, self.cause(), self.outcome());
        let (mut holders, mut tensor_holders) = (self.list(View::DeviceAtFailure), self.list(View::TensorsAtFailure));
        let evidence = self.evidence(cause, &holders, &tensor_holders);
        holders.truncate(HOLDERS_SHOWN);
        tensor_holders.truncate(HOLDERS_SHOWN);
        let (reason, next_step) = self.explain(cause);
        let amount = self.wanted.map(|bytes| format!(" to get {}", Size(bytes))).unwrap_or_default();
        let place = failure.gpu.map(|gpu| format!(" on GPU {}", self.subject.gpu_number(gpu))).unwrap_or_default();
        let sequel = match outcome {
            Outcome::Fatal => "",
            Outcome::Unnoticed => ", so the kernel never ran, yet the program reported success",
            Outcome::Recovered => ", and the program went on",
        };
        let message = format!("{} failed{amount}{place}{sequel}. {reason}", failure.call);
        let details = OutOfMemory {
            outcome,
            at_ms: Some(failure.at_ms),
            call: Some(failure.call.clone()),
            requested_bytes: self.wanted,
            stack: self.caller.as_ref().map(|caller| caller.stack.clone()).unwrap_or_default(),
            holders,
            tensor_holders,
            least_address_limit_bytes: (cause == Cause::AddressSpaceLimit).then(|| self.least_address_limit()),
        };
        let finding = self.subject.finding(FindingKind::OutOfMemory, failure.gpu, message, evidence, &next_step);
        Finding { cause: Some(cause), out_of_memory: Some(details), ..finding }
    }
}
