//! The facts about a driver call that failed for lack of memory.

use vramscope_model::size::GIB;
use vramscope_model::{Demand, Framework, Part, Refuser};
use vramscope_trace::{Failure, Gpu, Pool, View};

use crate::summary::finding::Outcome;
use crate::summary::findings::subject::Subject;
use crate::summary::holders::Holder;
use crate::summary::kernel_stacks;
use crate::summary::ledger::Ledger;
use crate::summary::process::{ProcessDevice, TensorCache};

/// Address space that a process has once CUDA has made its first context, rounded up.
const CONTEXT_ADDRESS_SPACE: u64 = 14 * GIB;

/// A trace keeps two failures of each process, and only counts the others.
#[derive(Clone, Copy, PartialEq)]
enum Which {
    Last,
    /// A launch before the last failure. Who held the memory then is not known.
    EarlierLaunch,
}

pub(super) struct FailedCall<'a> {
    pub subject: Subject<'a>,
    pub failure: &'a Failure,
    /// The call's stack and kernel, as a holder of nothing.
    pub caller: Option<Holder>,
    which: Which,
    ledger: Ledger,
}

impl<'a> FailedCall<'a> {
    pub fn last(subject: Subject<'a>) -> Option<Self> {
        let failure = subject.recorded().last_failure.as_ref()?;
        Some(Self::new(subject, failure, Which::Last))
    }

    pub fn earlier_launch(subject: Subject<'a>) -> Option<Self> {
        let failure = subject.recorded().earlier_failed_launch.as_ref()?;
        Some(Self::new(subject, failure, Which::EarlierLaunch))
    }

    fn new(subject: Subject<'a>, failure: &'a Failure, which: Which) -> Self {
        let view = match which {
            Which::Last => View::FailedCall,
            Which::EarlierLaunch => View::EarlierFailedLaunch,
        };
        let caller = subject.lists.holders(subject.index, failure.gpu, view).into_iter().next();
        Self { subject, failure, caller, which, ledger: Ledger::from_counters(&failure.counters) }
    }

    /// One of the lists that were taken as the call failed.
    pub fn holders(&self, view: View) -> Vec<Holder> {
        match self.which {
            Which::Last => self.subject.lists.holders(self.subject.index, self.failure.gpu, view),
            Which::EarlierLaunch => Vec::new(),
        }
    }

    /// How many failures the process is known to have survived before this one.
    pub fn earlier_failure_count(&self) -> u64 {
        // PyTorch asks twice for a tensor before it gives up.
        let asked_driver = self.failure.tensor_bytes.is_some() && self.failure.refuser != Refuser::Pool;
        let own_attempts = if asked_driver { 2 } else { 1 };
        match self.which {
            Which::Last => self.subject.recorded().failure_count.saturating_sub(own_attempts),
            Which::EarlierLaunch => 0,
        }
    }

    pub fn outcome(&self) -> Outcome {
        if self.failure.recovered {
            Outcome::Recovered
        } else if self.subject.has_failed() {
            Outcome::Fatal
        } else if self.failure.call.contains("Launch") {
            Outcome::Unnoticed
        } else {
            Outcome::Recovered
        }
    }

    /// What the call asked for, or the tensor behind it.
    pub fn wanted_bytes(&self) -> Option<u64> {
        self.failure.tensor_bytes.or(self.failure.requested_bytes)
    }

    /// Absent for a call that wanted the host's memory.
    pub fn gpu(&self) -> Option<&'a Gpu> {
        Some(&self.subject.job.gpus[self.failure.gpu?])
    }

    pub fn card_bytes(&self) -> Option<u64> {
        self.gpu()?.total_bytes
    }

    /// What the job may take of the GPU.
    pub fn capacity(&self) -> Option<u64> {
        self.subject.capacity(self.failure.gpu?)
    }

    pub fn resident_threads(&self) -> Option<u64> {
        self.subject.summary.devices[self.failure.gpu?].resident_threads
    }

    pub fn shares_host_ram(&self) -> bool {
        self.gpu().is_some_and(|gpu| gpu.shares_host_ram)
    }

    /// The cgroup's limit on this GPU, unless the card is smaller still.
    pub fn cgroup_limit(&self) -> Option<u64> {
        let limit = self.gpu()?.cgroup_limit_bytes?;
        match self.card_bytes() {
            Some(card) if card < limit => None,
            _ => Some(limit),
        }
    }

    /// Whether this one allocation is larger than the whole card.
    pub fn exceeds_device(&self) -> bool {
        let (Some(wanted), Some(card)) = (self.wanted_bytes(), self.card_bytes()) else { return false };
        // Under a cgroup's limit the driver can give that limit as the card's size, and the real size is unknown.
        let is_card_size_real = self.cgroup_limit() != Some(card);
        self.failure.demand == Demand::Allocation && is_card_size_real && wanted > card
    }

    /// Whether `--spill` was there to put in RAM what it could.
    pub fn is_under_spill(&self) -> bool {
        self.subject.job.options.spill && !self.subject.recorded().spill.unsupported
    }

    pub fn is_under_paging(&self) -> bool {
        self.is_under_spill() && self.subject.job.options.paging
    }

    /// The process's figures on the GPU that the call was for.
    pub fn usage(&self) -> Option<&'a ProcessDevice> {
        self.subject.process().devices.iter().find(|usage| Some(usage.index) == self.failure.gpu)
    }

    /// The pool that gave up on the array.
    pub fn pool(&self) -> Option<&'a Pool> {
        self.usage()?.pool_of(self.failure.framework?)
    }

    pub fn is_pool_sized_by_card(&self) -> bool {
        matches!(self.failure.framework, Some(Framework::Jax | Framework::TensorFlow))
    }

    /// How much more would have had to be free.
    pub fn shortfall(&self) -> u64 {
        self.wanted_bytes().unwrap_or(0).saturating_sub(self.room().unwrap_or(0))
    }

    /// What was free, on the card and under the job's limits.
    pub fn room(&self) -> Option<u64> {
        let limits = [self.subject.job.options.limit_bytes, self.cgroup_limit()].into_iter().flatten();
        let room_under_limits = limits.map(|limit| limit.saturating_sub(self.failure.job_bytes));
        let free_bytes = match self.failure.free_bytes {
            // A pool may refuse on a thread that has no context, where the driver cannot be asked.
            None if self.failure.refuser == Refuser::Pool => {
                self.card_bytes().map(|card| card.saturating_sub(self.failure.job_bytes))
            }
            known => known,
        };
        room_under_limits.chain(free_bytes).min()
    }

    /// What lay unused in frameworks' caches and in the driver's pools.
    pub fn idle_cache(&self) -> u64 {
        // Paging gives a framework's idle cache no memory, so that can only have been in the way of its own pool.
        let takes_no_room = self.is_under_paging() && self.failure.refuser != Refuser::Pool;
        let in_frameworks =
            if takes_no_room { 0 } else { TensorCache::from_counters(&self.failure.counters).idle_bytes };
        in_frameworks.saturating_add(self.ledger.bytes(Part::PoolCache))
    }

    /// What kernel stacks took beyond the needs of ordinary kernels.
    pub fn excess_stacks(&self) -> u64 {
        let Some(threads) = self.resident_threads() else { return 0 };
        kernel_stacks::excess_bytes(self.ledger.bytes(Part::KernelStacks), threads)
    }

    /// What processes outside the job held.
    pub fn held_by_others(&self) -> Option<u64> {
        // Under a cgroup's limit, the driver gives as free only what is left of that limit.
        let whole = self.cgroup_limit().or(self.card_bytes())?;
        Some(whole.saturating_sub(self.failure.free_bytes?).saturating_sub(self.failure.job_bytes))
    }

    /// The smallest address-space limit that might have let the call succeed.
    pub fn least_address_limit(&self) -> u64 {
        let host = &self.subject.recorded().host;
        let above_old_limit = host.address_limit_bytes.map_or(0, |limit| limit.saturating_add(1));
        let least = above_old_limit.max(host.refused_virtual_bytes.unwrap_or(0));
        // CUDA makes several large reservations as it starts, and the one that was refused need not be the last.
        let was_starting = matches!(self.failure.demand, Demand::Start | Demand::Context);
        if was_starting && !self.subject.job.options.slim { least.max(CONTEXT_ADDRESS_SPACE) } else { least }
    }
}
