//! The rules of `--spill` that `plan` must know too.

use crate::size::MIB;

const LEAST_HEADROOM: u64 = 64 * MIB;
const MOST_HEADROOM: u64 = 256 * MIB;

/// The unit that moves, and the size of a frame. It is that of a page of PyTorch's expandable segments. So each such
/// page is one chunk, and sharing it with another process is sharing one frame.
pub const CHUNK_BYTES: u64 = 20 * MIB;

/// With fewer free frames than this on its side, a copy would have to wait for the one that has just freed a frame.
pub const FRAMES_IN_STOCK: u64 = 2;
/// The frames that no chunk has. On the GPU, they are the scratch and the one that is left of the stock.
pub const SPARE_ON_GPU: u64 = 2;
pub const SPARE_IN_RAM: u64 = FRAMES_IN_STOCK;

/// What paging takes beyond the data: the spare frames, and one more on each side for rounding to whole frames.
pub const SPARE_BYTES: u64 = (SPARE_ON_GPU + SPARE_IN_RAM + 2) * CHUNK_BYTES;

/// What paging leaves free on a GPU of this capacity, for what it cannot page, such as code and kernel stacks. It can
/// make more room later, so this need only last until the GPU next falls idle.
pub fn headroom_bytes(capacity_bytes: u64) -> u64 {
    (capacity_bytes / 32).clamp(LEAST_HEADROOM, MOST_HEADROOM)
}

/// The capacity that leaves this much once its headroom is taken off.
pub fn with_headroom(bytes: u64) -> u64 {
    bytes + bytes.div_ceil(31).clamp(LEAST_HEADROOM, MOST_HEADROOM)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adding_the_headroom_is_the_inverse_of_taking_it_off() {
        for bytes in (0..12_000).step_by(7).map(|mib| mib * MIB) {
            let capacity = with_headroom(bytes);
            assert!((bytes..=bytes + 1).contains(&(capacity - headroom_bytes(capacity))), "{bytes}");
        }
    }
}
