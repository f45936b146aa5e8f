//! The rules of `--spill` that `plan` must know too.

use crate::size::MIB;

const LEAST_HEADROOM: u64 = 64 * MIB;
const MOST_HEADROOM: u64 = 256 * MIB;

/// What paging takes beyond the data: two spare frames on each side, and the rounding of each side to whole frames.
pub const SPARE_BYTES: u64 = 6 * 20 * MIB;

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
