//! The summary of one process. Its fields are those of the JSON report.

use std::collections::BTreeMap;

use serde::Serialize;
use vramscope_model::step::{NoStep, Step};
use vramscope_model::{Counters, Framework, Part, Phase, Roles};
use vramscope_trace::{Coverage, Pool};

use super::holders::{Holder, LibraryTotal};
use super::ledger::Ledger;
use super::paging::Paging;
use crate::sums::total;

#[derive(Clone, Debug, Serialize)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    pub command: String,
    /// What it does in the job, such as "rank 1" or "loader worker of rank 1".
    pub title: Option<String>,
    #[serde(skip)]
    pub rank: Option<u32>,
    pub started_ms: u64,
    /// Absent if it still ran.
    pub ended_ms: Option<u64>,
    pub exit_code: Option<i32>,
    pub coverage: Coverage,
    pub host: ProcessHost,
    pub devices: Vec<ProcessDevice>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProcessHost {
    pub peak_resident_bytes: Option<u64>,
    pub peak_virtual_bytes: Option<u64>,
    pub peaks_are_lower_bounds: bool,
    /// Its `ulimit -v`, if it had one.
    pub address_limit_bytes: Option<u64>,
    pub peak_pinned_bytes: Option<u64>,
    pub peak_managed_bytes: Option<u64>,
    /// The largest address space that was sampled, by the categories of `explain`.
    pub address_space: Option<BTreeMap<String, u64>>,
    pub empty_reservation_bytes: Option<u64>,
    /// Address space that `--slim` saved.
    pub peak_slimmed_bytes: Option<u64>,
    pub pinned_holders: Vec<Holder>,
    pub managed_holders: Vec<Holder>,
}

/// One process on one GPU.
#[derive(Clone, Debug, Serialize)]
pub struct ProcessDevice {
    /// An index into `Summary::devices`.
    pub index: usize,
    pub uuid: String,
    pub peak_bytes: u64,
    pub peak_ms: u64,
    /// The most that it held or had spilled, less what its pools could have given back at that instant.
    pub need_bytes: u64,
    /// False if the driver's own blocks could not be seen, so that the peak is a lower bound.
    pub exact: bool,
    /// NVML's figure less ours. Unknown if NVML never listed the process while its figure stood still.
    pub nvml_difference_bytes: Option<i64>,
    pub allocation_count: Option<u64>,
    pub at_peak: Ledger,
    pub peak_tensor_bytes: Option<u64>,
    /// Unknown in format 1.
    pub tensor_peak_ms: Option<u64>,
    /// How the pools' share of `allocations` was used at the peak.
    pub tensor_cache: Option<TensorCache>,
    /// Those that were seen into. Format 1 has none.
    pub pools: Vec<Pool>,
    /// Each role's own peak.
    pub role_peaks: Option<Roles>,
    pub phases: Vec<PhasePeak>,
    /// RAM that was really taken.
    pub peak_spilled_bytes: u64,
    /// Absent if the job ran without paging, or the process was out of the hook's sight.
    pub paging: Option<Paging>,
    pub holders: Vec<Holder>,
    pub libraries: Vec<LibraryTotal>,
    pub tensor_holders: Vec<Holder>,
    pub spilled_holders: Vec<Holder>,
    /// How its tensors follow the batch size.
    #[serde(skip)]
    pub step: Result<Step, NoStep>,
    /// It opened memory that another process had made.
    #[serde(skip)]
    pub imports_memory: bool,
}

/// The most that live arrays came to in one phase, and what they were for at that instant.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct PhasePeak {
    pub name: Phase,
    pub peak_bytes: u64,
    pub roles: Roles,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct TensorCache {
    pub live_bytes: u64,
    /// What the pools could give back.
    pub idle_bytes: u64,
    /// What had no live array in it but was set aside, as for a CUDA graph.
    pub private_bytes: u64,
}

impl Process {
    /// Its title, or else its pid.
    pub fn name(&self) -> String {
        self.title.clone().unwrap_or_else(|| format!("pid {}", self.pid))
    }

    pub fn managed_bytes(&self) -> u64 {
        self.host.peak_managed_bytes.unwrap_or(0)
    }

    /// The most that it spilled from any one GPU. Unknown if it used none.
    pub fn highest_spilled_peak(&self) -> Option<u64> {
        self.devices.iter().map(|usage| usage.peak_spilled_bytes).max()
    }
}

impl ProcessDevice {
    /// The holders of one part of the ledger, largest first.
    pub fn holders_of(&self, part: Part) -> impl Iterator<Item = &Holder> {
        self.holders.iter().filter(move |holder| holder.part == part)
    }

    pub fn pool_of(&self, framework: Framework) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.framework == framework)
    }

    /// The one that held the most beyond what its arrays came to.
    pub(super) fn idlest_pool(&self) -> Option<&Pool> {
        let spare =
            |pool: &&Pool| pool.peak_held_bytes.saturating_sub(pool.peak_live_bytes.max(pool.peak_private_bytes));
        self.pools.iter().max_by_key(spare)
    }

    /// Whether this library's blocks are a pool whose arrays were seen.
    pub(super) fn sees_into(&self, library: Option<&str>) -> bool {
        // Format 1 lists no pools, and its tensors are PyTorch's.
        if self.pools.is_empty() && self.peak_tensor_bytes.is_some() {
            return library == Some(Framework::PyTorch.name());
        }
        self.pools.iter().any(|pool| library == Some(pool.framework.name()))
    }

    /// Of the pools that take their blocks from the driver, the one that held most.
    pub fn largest_pool(&self) -> Option<&Pool> {
        self.pools.iter().filter(|pool| pool.parent.is_none()).max_by_key(|pool| pool.peak_held_bytes)
    }

    /// What paging cost, if any data went to RAM under it.
    pub fn paging_through_ram(&self) -> Option<&Paging> {
        self.paging.as_ref().filter(|paging| self.peak_spilled_bytes > 0 || paging.moved_out_bytes > 0)
    }

    /// Whether paging has parted what the process was given from what lay on the GPU: some was in RAM, or was a pool's
    /// idle cache with no memory behind it. Its peaks then do not show what it would hold without paging.
    pub fn is_paged(&self) -> bool {
        let allocations = self.at_peak.bytes(Part::Allocations).saturating_add(self.at_peak.bytes(Part::PoolCache));
        let has_unbacked_cache = self.tensor_cache.is_some_and(|cache| cache.total() > allocations)
            || self.pools.iter().any(|pool| pool.peak_held_bytes > self.peak_bytes);
        self.paging_through_ram().is_some() || (self.paging.is_some() && has_unbacked_cache)
    }

    pub(super) fn kernel_stacks_holder(&self) -> Option<&Holder> {
        self.holders_of(Part::KernelStacks).next()
    }
}

impl TensorCache {
    pub(crate) fn from_counters(counters: &Counters) -> Self {
        Self {
            live_bytes: counters.tensors,
            idle_bytes: counters.idle_cache_bytes(),
            private_bytes: counters.private_idle,
        }
    }

    pub(super) fn total(self) -> u64 {
        total([self.live_bytes, self.idle_bytes, self.private_bytes])
    }
}
