//! What paging between a GPU and RAM has cost a process.

use crate::word::{OptionalWord, Word};

/// The costs of any further sites are only in the totals.
pub const MAX_PAGING_SITES: usize = 1024;

#[repr(C)]
pub struct Paging {
    /// The smallest card, or `--limit`, on which none of this process's data would have gone to RAM. Zero if nothing
    /// was ever pageable.
    pub fits_in_bytes: Word,
    pub moved_in_bytes: Word,
    pub moved_out_bytes: Word,
    /// How long the GPU stood still for moves.
    pub stalled_ns: Word,
    /// What kernels lost by using data where it lay in RAM. It is an estimate, from timing some of them.
    pub slowed_ns: Word,
    pub stop_count: Word,
    /// Moves that were left undone because the GPU did not fall idle, or a graph was being captured.
    pub missed_stop_count: Word,
    /// Launches of graphs that name no data, while some was in RAM. What they lost is not in `slowed_ns`.
    pub unseen_graph_count: Word,
    /// The driver lacks a call that moving needs, so data stayed where it first fell.
    pub driver_is_too_old: Word,
    /// The most that had to stay put because another process could reach it.
    pub peak_shared_bytes: Word,
    /// The same, for memory that a communication library may have given to a network card.
    pub peak_registered_bytes: Word,
    /// Requests that went to RAM for good, being too small to page or of a kind that cannot be.
    pub unpaged_count: Word,
    /// They are filled from the front.
    pub sites: [PagingSite; MAX_PAGING_SITES],
}

/// A launch or a new array that made data move, or that used data in RAM.
#[repr(C)]
pub struct PagingSite {
    /// The number of a [`super::SiteId`], which holds no bytes for this.
    pub site: OptionalWord,
    /// In both directions.
    pub moved_bytes: Word,
    /// Its part of `stalled_ns` and `slowed_ns` together.
    pub lost_ns: Word,
}
