//! Reads NVML, /proc, limits and cgroups into plain data. It never formats, and never changes a GPU setting.

#[cfg(target_os = "linux")]
pub mod cgroup;
#[cfg(target_os = "linux")]
pub mod host;
pub mod nvml;
