//! The first section: the job, its GPUs and its processes. Times are milliseconds since the job started.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// The version of vramscope that recorded it.
    pub recorder: String,
    pub command: Vec<String>,
    pub started_unix_ms: u64,
    pub duration_ms: u64,
    /// Absent in a checkpoint of a job that was still running.
    pub ending: Option<Ending>,
    pub options: Options,
    pub machine: Machine,
    pub placement: Placement,
    pub gpus: Vec<Gpu>,
    /// In order of their start; the command itself is first.
    pub processes: Vec<Process>,
    /// Finished processes that were dropped, smallest first, to bound the file.
    pub omitted_processes: u64,
    /// The most RAM that several processes were seen to hold together, with shared pages counted once.
    pub sampled_resident_bytes: Option<u64>,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub slim: bool,
    pub spill: bool,
    pub limit_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub host_name: String,
    pub driver_version: Option<String>,
    pub ram_bytes: Option<u64>,
    pub cgroup_limit_bytes: Option<u64>,
}

/// Where a scheduler or launcher put this job among its siblings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    pub job_id: Option<String>,
    pub rank: Option<u32>,
    pub rank_count: Option<u32>,
}

/// Something that the recording is known to lack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// Recording could not be set up, for this reason.
    NotRecorded(String),
    /// This many processes found no room in the shared memory.
    ProcessesLost(u64),
    /// The named section of the file was cut off or damaged.
    Unreadable(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
    pub uuid: String,
    /// Its index in nvidia-smi.
    pub number: Option<u32>,
    pub name: Option<String>,
    /// What CUDA can use of the real card.
    pub total_bytes: Option<u64>,
    pub sm_count: Option<u32>,
    pub threads_per_sm: Option<u32>,
    /// The most that the hooked processes held at one instant.
    pub peak_bytes: u64,
    pub peak_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    pub command: String,
    pub started_ms: u64,
    /// Absent while it runs.
    pub ended_ms: Option<u64>,
    /// Absent if it was killed, or still runs.
    pub exit_code: Option<i32>,
    pub coverage: Coverage,
    pub host: Host,
    pub devices: Vec<Usage>,
    pub failure_count: u64,
    pub last_failure: Option<Failure>,
    /// The version of an interpreter whose stacks could not be read.
    pub unknown_python: Option<String>,
    /// Calls whose stack was not kept because the table of stacks was full.
    pub lost_stacks: u64,
    pub spill: Spill,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    #[default]
    Hooked,
    /// Recording stopped part of the way through.
    Broken,
    /// It ran without the hook, and was not seen to use a GPU.
    Unhooked,
    /// It loaded the driver, where the hook could not see it.
    Escaped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub peak_resident_bytes: Option<u64>,
    pub peak_virtual_bytes: Option<u64>,
    /// The two peaks were read as the process exited. Otherwise they are lower bounds.
    pub peaks_are_final: bool,
    pub peak_pinned_bytes: u64,
    pub peak_managed_bytes: u64,
    pub address_limit_bytes: Option<u64>,
    /// The size that the address space would have reached, had its limit not refused a mapping.
    pub refused_virtual_bytes: Option<u64>,
    /// The largest address space that was sampled, by category.
    pub address_space: BTreeMap<String, u64>,
    /// The most address space that `--slim` left unmapped.
    pub peak_slimmed_bytes: u64,
    /// Reservations that `--slim` had to leave real, in total.
    pub unslimmed_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spill {
    /// The driver cannot back device addresses with host memory.
    pub unsupported: bool,
    /// Attempts to share spilled memory with another process.
    pub refused_exports: u64,
}

/// One process on one GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// An index into `Job::gpus`.
    pub gpu: usize,
    pub at_peak: Counters,
    pub peak_ms: u64,
    pub allocation_count: u64,
    pub import_count: u64,
    pub peak_tensor_bytes: Option<u64>,
    pub peak_spilled_bytes: u64,
    pub largest_stack_block_bytes: Option<u64>,
    /// The largest share of free memory that was taken straight after asking how much was free.
    pub grab: Option<Grab>,
    pub nvml: Option<NvmlCheck>,
}

/// A ledger at one instant. `*_blocks` are what the driver took from the card, by purpose; they are all zero where
/// its `ioctl`s could not be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub allocation_blocks: u64,
    pub pool_blocks: u64,
    pub stack_blocks: u64,
    pub heap_blocks: u64,
    pub code_blocks: u64,
    pub context_blocks: u64,
    pub unknown_blocks: u64,
    /// What the program asked for, outside the driver's pools.
    pub requested: u64,
    pub pool_requested: u64,
    /// Live tensors, and PyTorch's whole cache including them.
    pub tensors: u64,
    pub tensor_cache: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grab {
    pub free_bytes: u64,
    pub taken_bytes: u64,
}

/// NVML's figure for the process, from samples during which the hook's stood still.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NvmlCheck {
    pub highest_bytes: u64,
    /// NVML's figure less the hook's, in the sample where the hook's was highest.
    pub difference_bytes: i64,
}

/// A driver call that failed for lack of memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub at_ms: u64,
    pub call: String,
    pub need: Need,
    pub gpu: Option<usize>,
    pub requested_bytes: Option<u64>,
    /// The tensor that PyTorch then gave up on.
    pub tensor_bytes: Option<u64>,
    pub refuser: Refuser,
    /// Free on the real card.
    pub free_bytes: Option<u64>,
    /// Held on that GPU by the whole job.
    pub job_bytes: u64,
    pub counters: Counters,
    pub virtual_bytes: Option<u64>,
    /// The same thread went on to get memory of the same kind.
    pub recovered: bool,
}

/// What a failed call needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Start,
    Context,
    Allocation,
    KernelStacks,
    Pinned,
    Managed,
    #[default]
    Other,
}

/// Who was seen to say no.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refuser {
    #[default]
    Driver,
    /// The kernel refused a mapping.
    AddressSpace,
    Limit,
    /// `--spill` stopped to protect the host's RAM.
    RamGuard,
}
