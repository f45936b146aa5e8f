//! What goes where. Nothing here touches the driver.

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Device addresses are backed in multiples of this.
pub const GRANULE: u64 = 2 * MIB;
/// Smaller allocations share a granule.
pub const LARGEST_SHARED: u64 = MIB / 2;

/// Their buffers are handed to network cards and other GPUs, which cannot reach spilled memory.
pub const COMMUNICATION_LIBRARIES: [&str; 6] = ["libnccl", "libnvshmem", "libuc", "libmpi", "libmca_", "libfabric"];
/// It answers a failure by emptying its cache and asking again.
pub const RETRYING_LIBRARIES: [&str; 1] = ["libc10_cuda"];

/// How much an allocation must leave free for code and kernel stacks, which cannot spill. Small allocations tend to
/// be the busy ones, and may use half of it.
pub fn headroom(capacity: u64, bytes: u64) -> u64 {
    (capacity / 8).min(512 * MIB) / if bytes <= GRANULE { 2 } else { 1 }
}

/// How much of an allocation of `len` bytes to keep on a GPU that can spare `room`.
pub fn device_part(len: u64, room: u64) -> u64 {
    Some(room.min(len) / GRANULE * GRANULE).filter(|&part| part >= 32 * MIB).unwrap_or(0)
}

/// Whether an idle backing is close enough in size to serve a request.
pub fn fits(backing_len: u64, len: u64) -> bool {
    (len..=len + len / 4).contains(&backing_len)
}

/// Spilled memory cannot be swapped or reclaimed, so it must stop well short of the end of RAM.
pub fn leaves_enough_ram(available: u64, total: u64, len: u64) -> bool {
    available >= len.saturating_add((total / 10).clamp(GIB / 2, 16 * GIB))
}
