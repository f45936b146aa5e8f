//! Adds paged allocations to the figures of the driver's pools, in whose name they are made.
//!
//! The driver never hears of them. PyTorch with `backend:cudaMallocAsync` gives those figures as its own, so a job would
//! print another peak under `--spill` than without it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::chunk;
use crate::driver::api;
use crate::driver::bindings::*;

/// What a pool counts, now and at its highest.
#[derive(Clone, Copy)]
pub enum Count {
    Used,
    Reserved,
}

impl Count {
    fn attribute_now(self) -> CUmemPool_attribute {
        match self {
            Self::Used => CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
            Self::Reserved => CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Figure {
    Now,
    Highest(Count),
}

impl Figure {
    /// `None` for the attributes that are settings.
    pub fn of(attribute: CUmemPool_attribute) -> Option<Self> {
        match attribute {
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT | CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => Some(Self::Now),
            CU_MEMPOOL_ATTR_USED_MEM_HIGH => Some(Self::Highest(Count::Used)),
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => Some(Self::Highest(Count::Reserved)),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Pool {
    /// The size of each paged allocation, by its address.
    paged: FxHashMap<u64, u64>,
    paged_bytes: u64,
    /// With the driver's own part, by `Count`.
    highest_bytes: [u64; 2],
}

impl Pool {
    fn raise_highest(&mut self, handle: usize, count: Count) {
        let bytes = self.paged_bytes + api::pool_figure(handle, count.attribute_now()).unwrap_or(0);
        let highest = &mut self.highest_bytes[count as usize];
        *highest = bytes.max(*highest);
    }
}

/// The pools that have had a paged allocation, by their handles.
#[derive(Default)]
pub struct PoolFigures(FxHashMap<usize, Pool>);

impl PoolFigures {
    /// Call this after each allocation from a pool. `paged` has its addresses, unless the driver made it.
    pub fn note_allocation(&mut self, handle: usize, paged: Option<Range<u64>>) {
        if let Some(addresses) = paged {
            let pool = self.0.entry(handle).or_default();
            pool.paged.insert(addresses.start, chunk::len(&addresses));
            pool.paged_bytes += chunk::len(&addresses);
        }
        if let Some(pool) = self.0.get_mut(&handle) {
            pool.raise_highest(handle, Count::Used);
            pool.raise_highest(handle, Count::Reserved);
        }
    }

    pub fn note_free(&mut self, address: u64) {
        for pool in self.0.values_mut() {
            pool.paged_bytes -= pool.paged.remove(&address).unwrap_or(0);
        }
    }

    pub fn correct(&self, handle: usize, figure: Figure, drivers_bytes: u64) -> u64 {
        let Some(pool) = self.0.get(&handle) else { return drivers_bytes };
        match figure {
            Figure::Now => drivers_bytes + pool.paged_bytes,
            Figure::Highest(count) => drivers_bytes.max(pool.highest_bytes[count as usize]),
        }
    }

    pub fn reset_highest(&mut self, handle: usize, count: Count) {
        if let Some(pool) = self.0.get_mut(&handle) {
            pool.highest_bytes[count as usize] = 0;
            pool.raise_highest(handle, count);
        }
    }

    /// The handle may come to mean another pool.
    pub fn forget(&mut self, handle: usize) {
        self.0.remove(&handle);
    }
}
