//! The unit that moves.

use std::ops::Range;

pub use vramscope_model::spill::CHUNK_BYTES;
pub use vramscope_pager::Chunk;

pub fn start_of(chunk: Chunk) -> u64 {
    chunk * CHUNK_BYTES
}

pub fn addresses_of(chunk: Chunk) -> Range<u64> {
    start_of(chunk)..start_of(chunk + 1)
}

pub fn covering(addresses: &Range<u64>) -> Range<Chunk> {
    addresses.start / CHUNK_BYTES..addresses.end.div_ceil(CHUNK_BYTES)
}

/// The addresses that two ranges share. It is empty if there are none.
pub fn overlap(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    let start = one.start.max(other.start);
    start..one.end.min(other.end).max(start)
}

pub fn len(addresses: &Range<u64>) -> u64 {
    addresses.end - addresses.start
}
