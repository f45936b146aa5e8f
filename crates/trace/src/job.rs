//! The first section: the job, its GPUs and its processes. Times are milliseconds since the job started.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use vramscope_model::{Counters, Demand, Framework, Obstacle, Refuser, Roles};

use crate::paging::Paging;
use crate::pools::{Habits, PhasePeak, Pool};
use crate::present::{GpuNow, Origin, UsageNow};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// The version of vramscope that recorded it.
    pub recorder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// This is no file's trace, but the recorder's answer about the present, which is at `duration_ms`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_present: bool,
    pub command: Vec<String>,
    pub started_unix_ms: u64,
    pub duration_ms: u64,
    /// Absent in a checkpoint of a job that was still running.
    pub ending: Option<Ending>,
    /// A signal from outside that asked the job to stop, as a scheduler's time limit or Ctrl-C does.
    pub stop_signal: Option<i32>,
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
    /// Data moved between the GPU and RAM. In a trace of format 1, `spill` left it where it first fell.
    pub paging: bool,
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
    /// Programs were started that the hook could not follow. `program` is the first of them.
    NotFollowed { obstacle: Obstacle, program: String, count: u64 },
    /// Processes still ran when the command had ended, and may use a GPU later. `program` is the first of them.
    LeftRunning { program: String, count: u64 },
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
    /// It has no video memory of its own, as on GB10 and Jetson.
    pub shares_host_ram: bool,
    /// The most of this GPU's memory that the job's cgroup allows.
    pub cgroup_limit_bytes: Option<u64>,
    pub sm_count: Option<u32>,
    pub threads_per_sm: Option<u32>,
    /// The most that the hooked processes held at one instant.
    pub peak_bytes: u64,
    pub peak_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now: Option<Box<GpuNow>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    pub command: String,
    /// What a launcher's variables said, in a process that used CUDA.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// It named itself as a worker of PyTorch's `DataLoader`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_loader: bool,
    pub started_ms: u64,
    /// The time of its last `exec`, or of its start.
    pub program_started_ms: u64,
    /// Absent while it runs.
    pub ended_ms: Option<u64>,
    /// Absent if it was killed, or still runs.
    pub exit_code: Option<i32>,
    /// The signal that killed a child, if its parent was seen to learn of it.
    pub signal: Option<i32>,
    pub coverage: Coverage,
    pub host: Host,
    pub devices: Vec<Usage>,
    pub failure_count: u64,
    pub last_failure: Option<Failure>,
    /// A launch that failed before that, and whose kernel never ran. Its counters are not known.
    pub earlier_failed_launch: Option<Failure>,
    /// The version of an interpreter whose stacks could not be read.
    pub unknown_python: Option<String>,
    /// Calls whose stack was not kept because the table of stacks was full.
    pub lost_stacks: u64,
    pub spill: Spill,
    #[serde(skip_serializing_if = "Habits::are_unknown")]
    pub habits: Habits,
}

impl Process {
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.earlier_failed_launch.iter().chain(&self.last_failure)
    }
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
    /// Failed attempts to share memory with another process.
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
    /// The live arrays of all its pools together.
    pub peak_tensor_bytes: Option<u64>,
    pub tensor_peak_ms: Option<u64>,
    /// The most that it held or had spilled, less what its pools could have given back at that instant. Absent without
    /// a pool, and in format 1.
    pub need_bytes: Option<u64>,
    /// Format 1 has none, though it has PyTorch's tensors.
    pub pools: Vec<Pool>,
    /// Each role's own peak.
    #[serde(skip_serializing_if = "Roles::is_empty")]
    pub role_peaks: Roles,
    /// The part of the role `other` that is libraries' workspaces.
    pub peak_workspace_bytes: u64,
    pub phases: Vec<PhasePeak>,
    /// RAM that was really taken. Under paging, a pool's idle cache has none behind it.
    pub peak_spilled_bytes: u64,
    /// Absent if nothing was counted, as in any job without `Options::paging`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paging: Option<Paging>,
    pub largest_stack_block_bytes: Option<u64>,
    /// The most that was taken, at once or in like pieces, after asking how much was free.
    pub grab: Option<Grab>,
    pub nvml: Option<NvmlCheck>,
    /// Absent for a process that has ended, or is out of the hook's sight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now: Option<Box<UsageNow>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grab {
    pub free_bytes: u64,
    pub taken_bytes: u64,
    /// How many allocations it took. Format 1 has only single ones, and leaves this zero.
    pub piece_count: u64,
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
    /// Empty if a pool refused without asking the driver.
    pub call: String,
    #[serde(rename = "need")]
    pub demand: Demand,
    pub gpu: Option<usize>,
    pub requested_bytes: Option<u64>,
    /// The array that a pool then gave up on. Format 1 names no framework, and means PyTorch.
    pub tensor_bytes: Option<u64>,
    pub framework: Option<Framework>,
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
