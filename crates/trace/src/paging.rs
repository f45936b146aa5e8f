//! What paging between a GPU and RAM cost one process. The lines that caused it are holders in `View::Paging`.

use serde::{Deserialize, Serialize};

/// Traffic, counts and time lost can be of any size, so code that adds them up must saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Paging {
    /// The smallest card, or `--limit`, on which none of its data would have gone to RAM. Absent if nothing was ever
    /// pageable.
    pub fits_in_bytes: Option<u64>,
    pub moved_in_bytes: u64,
    pub moved_out_bytes: u64,
    /// How long the GPU stood still for moves.
    pub stalled_ns: u64,
    /// What kernels lost by using data where it lay in RAM. It is an estimate, from timing some of them.
    pub slowed_ns: u64,
    /// How often the GPU was stopped for moves.
    pub stop_count: u64,
    /// Stops that were given up because the GPU did not fall idle, or a graph was being captured.
    pub missed_stop_count: u64,
    /// Launches of graphs that name no data, while some was in RAM. What they lost is not in `slowed_ns`.
    pub unseen_graph_count: u64,
    /// The driver lacks a call that moving needs, so data stayed where it first fell.
    pub driver_is_too_old: bool,
    /// The most that had to stay put because another process could reach it.
    pub peak_shared_bytes: u64,
    /// The same, for memory that a communication library may have given to a network card.
    pub peak_registered_bytes: u64,
    /// Requests that went to RAM for good, being too small to page or of a kind that cannot be.
    pub unpaged_count: u64,
}

/// One call stack's part of those figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PagingCost {
    /// In both directions.
    pub moved_bytes: u64,
    /// Stalled and slowed together.
    pub lost_ns: u64,
}

impl PagingCost {
    pub fn is_nothing(&self) -> bool {
        *self == Self::default()
    }

    pub fn add(&mut self, other: Self) {
        self.moved_bytes = self.moved_bytes.saturating_add(other.moved_bytes);
        self.lost_ns = self.lost_ns.saturating_add(other.lost_ns);
    }

    /// A key by which costs compare: by the time lost, and then by the traffic.
    pub fn weight(&self) -> (u64, u64) {
        (self.lost_ns, self.moved_bytes)
    }
}
