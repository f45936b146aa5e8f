//! Reads NVML, /proc, limits and cgroups into plain data. It never formats, and never changes a GPU setting.
