//! Tells, with no lock, that some addresses are not paged. Most of a framework's arrays are small, and lie in blocks that
//! are not.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::chunk::{self, Chunk};

/// Chunks that are 160 GiB apart share a bit.
const WORD_COUNT: usize = 128;

/// A bit is set for each chunk that has ever had a block. That is before the program learns the block's address.
static WORDS: [AtomicU64; WORD_COUNT] = [const { AtomicU64::new(0) }; WORD_COUNT];

fn bit_of(chunk: Chunk) -> (&'static AtomicU64, u64) {
    (&WORDS[(chunk / 64) as usize % WORD_COUNT], 1 << (chunk % 64))
}

pub fn add(chunk: Chunk) {
    let (word, bit) = bit_of(chunk);
    word.fetch_or(bit, Relaxed);
}

/// It may be true of memory that is not paged, but is never false of memory that is.
pub fn may_be_paged(addresses: &Range<u64>) -> bool {
    chunk::covering(addresses).any(|chunk| {
        let (word, bit) = bit_of(chunk);
        word.load(Relaxed) & bit != 0
    })
}
