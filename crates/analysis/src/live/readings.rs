//! Plain figures as the driver and the operating system give them.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::job::Job;

/// Why the driver gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DriverError {
    #[error("no NVIDIA driver was found: its NVML library cannot be loaded")]
    NoLibrary,
    #[error("the NVIDIA driver is installed but its kernel module is not loaded")]
    NotLoaded,
    #[error("the NVIDIA kernel module and the NVML library are different versions")]
    VersionMismatch,
    #[error("this user or container has no permission to use the GPU")]
    NoPermission,
    #[error("the driver does not report this figure")]
    NotSupported,
    #[error("the GPU has fallen off the bus or needs a reset")]
    GpuLost,
    #[error("the driver does not answer")]
    NoAnswer,
    #[error("the driver failed: {0}")]
    Other(String),
}

impl DriverError {
    pub fn sentence(&self) -> String {
        let text = self.to_string();
        format!("{}{}.", text[..1].to_uppercase(), &text[1..])
    }

    /// Whether something is broken, as opposed to not offered.
    pub fn is_fault(&self) -> bool {
        !matches!(self, Self::NotSupported | Self::NoPermission)
    }
}

impl Serialize for DriverError {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A GPU's memory: total = reserved + used + free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceMemory {
    pub total_bytes: u64,
    /// Drivers before 510 count their reserve as used.
    pub reserved_bytes: Option<u64>,
    pub used_bytes: u64,
    pub free_bytes: u64,
}

impl DeviceMemory {
    /// What programs can have: the total without the driver's reserve.
    pub fn usable_bytes(&self) -> u64 {
        self.total_bytes.saturating_sub(self.reserved_bytes.unwrap_or(0))
    }

    pub fn full_percent(&self) -> f64 {
        (100.0 * self.used_bytes as f64 / self.usable_bytes().max(1) as f64).min(100.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ContextKind {
    Compute,
    Graphics,
    /// A client of the Multi-Process Service.
    Mps,
}

/// An entry in a GPU's process list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuProcess {
    pub pid: u32,
    /// Unknown under WDDM and WSL, and inside containers with some drivers.
    pub bytes: Option<u64>,
    pub kind: ContextKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct HostMemory {
    pub total_bytes: u64,
    /// What can be taken without swapping.
    pub available_bytes: u64,
}

/// The memory limit of the control group, or ancestor, that has the least room left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct CgroupMemory {
    pub limit_bytes: u64,
    /// The group's usage without the file cache, which the kernel drops before it kills.
    pub used_bytes: u64,
}

impl CgroupMemory {
    pub fn room_bytes(&self) -> u64 {
        self.limit_bytes.saturating_sub(self.used_bytes)
    }
}

/// NVML's index of a GPU, and of a MIG instance on it. Displays as `0` or `0.1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct GpuId {
    pub index: u32,
    pub mig_index: Option<u32>,
}

impl fmt::Display for GpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.index)?;
        self.mig_index.map_or(Ok(()), |instance| write!(f, ".{instance}"))
    }
}

#[derive(Clone, Debug)]
pub struct GpuReading {
    pub id: GpuId,
    pub uuid: Option<String>,
    pub name: Option<String>,
    /// The N of `/dev/nvidiaN`.
    pub minor: Option<u32>,
    /// Whether the GPU is split into MIG instances, which then have the memory and the processes.
    pub has_mig: bool,
    pub is_numa_node: bool,
    pub memory: Result<DeviceMemory, DriverError>,
    pub processes: Result<Vec<GpuProcess>, DriverError>,
    pub memory_busy_percent: Option<u32>,
    pub compute_busy_percent: Option<u32>,
}

impl GpuReading {
    /// Why this GPU cannot be used or read, if so.
    pub fn error(&self) -> Option<&DriverError> {
        let errors = [self.memory.as_ref().err(), self.processes.as_ref().err()];
        // Only root may read the whole of a GPU that is split.
        let denied = errors[0].filter(|error| **error == DriverError::NoPermission && !self.has_mig);
        errors.into_iter().flatten().find(|error| error.is_fault()).or(denied)
    }

    /// Integrated GPUs work but report no memory of their own.
    pub fn shares_host_memory(&self) -> bool {
        self.memory == Err(DriverError::NotSupported) && !self.has_mig
    }
}

/// What /proc says of a process. Everything is unknown for one that is out of sight.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HostProcess {
    pub name: Option<String>,
    pub command: Option<Vec<String>>,
    pub parent_pid: Option<u32>,
    /// A name, or the number of a user who has none.
    pub user: Option<String>,
    #[serde(flatten)]
    pub job: Job,
    pub resident_bytes: Option<u64>,
    pub virtual_bytes: Option<u64>,
    /// An estimate, and unknown for the processes of others.
    pub pinned_bytes: Option<u64>,
    /// Resident shared memory, which anyone may read and which includes what is pinned.
    pub shared_bytes: Option<u64>,
    /// The GPU device files that it has open, if they were looked for and could be read.
    pub device_files: Option<Vec<String>>,
    /// Tells apart processes that had the same PID.
    #[serde(skip)]
    pub start_ticks: Option<u64>,
}

/// One look at the machine.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    pub driver_version: Option<String>,
    pub driver_error: Option<DriverError>,
    pub gpus: Vec<GpuReading>,
    /// Those that a GPU lists or that have a device file open, by PID.
    pub processes: BTreeMap<u32, HostProcess>,
    /// How many processes' open files could not be read. Unknown if open files were not searched.
    pub unsearched_processes: Option<usize>,
    pub in_pid_namespace: bool,
    pub host: Option<HostMemory>,
    pub cgroup: Option<CgroupMemory>,
}

impl Readings {
    /// The same GPUs with no figures, for when the driver stops answering.
    pub fn unanswered(&self) -> Self {
        let silent = |gpu: &GpuReading| GpuReading {
            memory: Err(DriverError::NoAnswer),
            processes: Err(DriverError::NoAnswer),
            memory_busy_percent: None,
            compute_busy_percent: None,
            ..gpu.clone()
        };
        Self {
            driver_version: self.driver_version.clone(),
            driver_error: Some(DriverError::NoAnswer),
            gpus: self.gpus.iter().map(silent).collect(),
            ..Self::default()
        }
    }

    /// Drivers before 545 give a container the host's PIDs, which may by chance be those of other processes in it.
    pub fn may_have_foreign_pids(&self) -> bool {
        self.in_pid_namespace
            && self.driver_version.as_deref().and_then(driver_branch).is_some_and(|branch| branch < 545)
    }
}

/// The 580 of `580.178.04`.
pub fn driver_branch(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok()
}

/// A resource limit of a process. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Limit {
    pub soft_bytes: Option<u64>,
    pub hard_bytes: Option<u64>,
}

/// The system's commit charge: memory that it has promised, and the most that it will.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Commit {
    pub limit_bytes: u64,
    pub committed_bytes: u64,
}

impl Commit {
    pub fn room_bytes(&self) -> u64 {
        self.limit_bytes.saturating_sub(self.committed_bytes)
    }
}

/// What Linux lets one process take.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Limits {
    pub address_space: Limit,
    pub data: Limit,
    pub locked_memory: Limit,
    pub cgroup: Option<CgroupMemory>,
    /// `vm.overcommit_memory`
    pub overcommit_mode: Option<u32>,
    /// Given only in strict mode, 2, since no other enforces it.
    pub strict_commit: Option<Commit>,
}
