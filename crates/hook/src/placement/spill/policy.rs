//! What goes where. Nothing here touches the driver.

const MIB: u64 = 1 << 20;

/// Device addresses are backed in multiples of this.
pub const GRANULE: u64 = 2 * MIB;
/// Smaller allocations share a granule.
pub const LARGEST_SHARED: u64 = MIB / 2;

/// A larger request is a mistake, such as a negative size, and is left for the driver to refuse.
pub const LARGEST_REQUEST: u64 = 1 << 48;

/// Whether a library hands its buffers to network cards, disks and other GPUs, which cannot reach spilled memory.
pub fn communicates(file_name: &[u8]) -> bool {
    const LIBRARIES: [&str; 7] = ["libnccl", "libnvshmem", "libuc", "libmpi", "libmca_", "libfabric", "libcufile"];
    LIBRARIES.iter().any(|library| file_name.starts_with(library.as_bytes()))
}

const MOST_LASTING_HEADROOM: u64 = 512 * MIB;

/// What code and kernel stacks, which cannot spill, may come to need in the rest of a run.
pub fn lasting_headroom(capacity: u64) -> u64 {
    (capacity / 8).min(MOST_LASTING_HEADROOM)
}

/// The capacity that leaves this much once that is taken off.
pub fn with_lasting_headroom(bytes: u64) -> u64 {
    bytes + bytes.div_ceil(7).min(MOST_LASTING_HEADROOM)
}

/// How much an allocation that is not paged must leave free for code and kernel stacks.
///
/// The pager gives up its frames for those, so what it has on the GPU counts as free. Even then a little must really be
/// free, since it can do so only when the GPU falls idle.
pub fn headroom(capacity: u64, bytes: u64, paged_bytes: u64) -> u64 {
    let in_all = lasting_headroom(capacity);
    // Small allocations tend to be the busy ones, and may use half of it.
    let in_all = if bytes <= GRANULE { in_all / 2 } else { in_all };
    in_all.saturating_sub(paged_bytes).max(vramscope_model::spill::headroom_bytes(capacity) / 4)
}

/// How much of an allocation of `len` bytes to keep on a GPU that can spare `room`.
pub fn device_part(len: u64, room: u64) -> u64 {
    let part = room.min(len) / GRANULE * GRANULE;
    // A sliver is not worth a handle of its own.
    if part >= 32 * MIB { part } else { 0 }
}

/// Whether an idle backing is close enough in size to serve a request.
pub fn fits(backing_len: u64, len: u64) -> bool {
    (len..=len + len / 4).contains(&backing_len)
}
