//! What `doctor` reads from a machine.

use serde::Serialize;

use crate::live::readings::{Commit, DriverError, GpuReading, HostMemory, Limits};
use crate::plan::windows::DriverModel;

#[derive(Clone, Debug)]
pub struct Facts {
    pub driver_version: Option<String>,
    pub driver_error: Option<DriverError>,
    pub cuda_library: CudaLibrary,
    pub gpus: Vec<Gpu>,
    /// `CUDA_VISIBLE_DEVICES`
    pub visible_devices: Option<String>,
    /// `CUDA_DEVICE_ORDER`
    pub device_order: Option<String>,
    pub ram: Option<HostMemory>,
    pub disk: Option<Disk>,
    pub platform: Platform,
}

/// The driver library that a CUDA program started from here would load.
#[derive(Clone, Debug)]
pub enum CudaLibrary {
    Missing,
    /// The toolkit's stand-in, which is for linking only.
    Stub {
        path: Option<String>,
    },
    /// `cuda_version` is like 13000 for 13.0. The real path ends in the driver's version on Linux.
    Loaded {
        cuda_version: Option<u32>,
        path: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct Gpu {
    pub reading: GpuReading,
    pub settings: GpuSettings,
}

#[derive(Clone, Debug, Default)]
pub struct GpuSettings {
    pub compute_capability: Option<(u32, u32)>,
    pub compute_mode: Option<ComputeMode>,
    /// `None` on a card without ECC.
    pub ecc_enabled: Option<bool>,
    /// Since the driver was loaded.
    pub uncorrected_errors: Option<u64>,
    pub driver_model: Option<DriverModel>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComputeMode {
    Shared,
    Exclusive,
    Prohibited,
}

/// The file system that holds a folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Disk {
    pub path: String,
    pub total_bytes: u64,
    pub free_bytes: u64,
}

#[derive(Clone, Debug)]
pub enum Platform {
    Linux(Linux),
    Windows(Windows),
}

#[derive(Clone, Debug, Default)]
pub struct Linux {
    pub kernel_module_version: Option<String>,
    pub is_wsl: bool,
    pub has_uvm_device: bool,
    pub has_rdma_devices: bool,
    pub limits: Option<Limits>,
    /// /dev/shm
    pub shared_memory: Option<Disk>,
}

#[derive(Clone, Debug, Default)]
pub struct Windows {
    pub commit: Option<Commit>,
    /// The lines of the registry's `PagingFiles`, such as `c:\pagefile.sys 1024 4096`.
    pub paging_files: Option<Vec<String>>,
    pub system_volume: Option<Disk>,
}
