//! Splits a process's address space by what each mapping is for.

mod classify;
mod parse;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use parse::ParseError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// Addresses kept free with `PROT_NONE`. Nothing backs them.
    EmptyReservations,
    /// The driver's device files: its buffers in RAM, and windows onto the GPU.
    GpuMappings,
    /// `/dev/nvidia-uvm`, whose pages move between RAM and the GPU.
    Managed,
    Pinned,
    SharedMemory,
    /// The program and its shared libraries.
    Libraries,
    /// glibc's per-thread heaps, 64 MiB of addresses each.
    MallocArenas,
    Stacks,
    Files,
    /// The main heap and all other anonymous memory.
    Heap,
}

impl Category {
    pub const ALL: [Self; 10] = [
        Self::EmptyReservations,
        Self::GpuMappings,
        Self::Managed,
        Self::Pinned,
        Self::SharedMemory,
        Self::Libraries,
        Self::MallocArenas,
        Self::Stacks,
        Self::Files,
        Self::Heap,
    ];
}

/// Software other than CUDA that is known to reserve addresses in bulk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runtime {
    Jvm,
    Go,
    V8,
    Dotnet,
    Julia,
    Sanitizer,
}

/// Bytes for every category, zero included.
pub type Parts = BTreeMap<Category, u64>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breakdown {
    /// VIRT, the kernel's `VmSize`.
    pub virtual_bytes: u64,
    /// Unknown for `maps` and plain `pmap`, as is `resident`.
    pub resident_bytes: Option<u64>,
    /// What `cudaMallocHost` and its kin took. Memory pinned later with `cudaHostRegister` leaves no mark.
    pub pinned_bytes: u64,
    /// Known for `smaps` only, as is `huge_page_bytes`.
    pub swapped_bytes: Option<u64>,
    /// hugetlbfs pages, which are RAM but not part of `resident_bytes`.
    pub huge_page_bytes: Option<u64>,
    /// What `ulimit -d` and strict overcommit count.
    pub private_writable_bytes: u64,
    #[serde(rename = "virtual")]
    pub virtual_parts: Parts,
    #[serde(rename = "resident")]
    pub resident_parts: Option<Parts>,
    pub mapping_count: u64,
    /// Whether CUDA has started in this process. Having loaded its library is not enough.
    pub cuda_running: bool,
    /// The empty reservations that border a GPU mapping or lie at the driver's fixed address.
    pub cuda_reservation_bytes: u64,
    pub other_runtime: Option<Runtime>,
    /// Whether the text is visibly only part of a capture, so that the figures are lower bounds.
    pub excerpt: bool,
}

impl Breakdown {
    pub fn virtual_in(&self, category: Category) -> u64 {
        self.virtual_parts.get(&category).copied().unwrap_or(0)
    }

    pub fn resident_in(&self, category: Category) -> Option<u64> {
        self.resident_parts.as_ref()?.get(&category).copied()
    }
}

/// Reads the text of `/proc/PID/smaps`, `/proc/PID/maps` or `pmap`, as saved or as pasted.
pub fn breakdown(text: &str) -> Result<Breakdown, ParseError> {
    parse::capture(text).map(|capture| classify::breakdown(&capture))
}
