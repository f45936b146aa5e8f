//! Plain figures as the driver and the operating system give them.

use serde::Serialize;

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
    #[error("the driver failed: {0}")]
    Other(String),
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
