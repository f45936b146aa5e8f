//! Which parts of the blocks hold data. A chunk with none gives up its frame and loses its contents, so whatever is in
//! doubt counts as data.

use std::ops::Range;

use vramscope_model::Framework;
use vramscope_pager::Claim;

use super::blocks::{Reach, Seen};
use super::parts::Card;
use crate::driver::api::{OUT_OF_MEMORY, Status};
use crate::placement::paging::chunk;
use crate::placement::paging::stop::Stopper;

/// XLA captures often, and runs a graph only on arrays that are live at the time.
fn graphs_outlive_arrays(pool: Framework) -> bool {
    !matches!(pool, Framework::Jax | Framework::TensorFlow)
}

impl Card {
    /// `is_private` says that a graph may use its memory after the pool has freed it.
    pub fn array_made(&mut self, stopper: &mut Stopper, pool: Framework, addresses: &Range<u64>, is_private: bool) {
        self.forget_lately_freed(&[]);
        let starts = self.blocks_of(pool, addresses);
        let covered = starts.iter().filter_map(|&start| self.blocks.at(start));
        let covered_bytes: u64 = covered.map(|block| chunk::len(&chunk::overlap(&block.addresses, addresses))).sum();
        let is_graphs = is_private && graphs_outlive_arrays(pool);
        let is_all_paged = covered_bytes == chunk::len(addresses);

        if is_all_paged {
            for &start in &starts {
                self.see_by_arrays(start);
            }
            self.keep_fitted(stopper);
            // A joined array may be replaced while part of it is live, which is safe only if all of it is kept.
            let may_join = is_graphs || self.is_kept(addresses);
            self.policy.array_made(if may_join { self.with_graphs_arrays(addresses) } else { addresses.clone() });
            self.back(stopper, addresses, Claim::AnyFrame);
        }
        if is_graphs || !is_all_paged {
            for &start in &starts {
                self.keep(stopper, start, addresses);
            }
        }
    }

    /// A graph's temporaries use the same memory in turn, and its launch must be able to name all of them. So a new
    /// array takes in those that it would cut through.
    fn with_graphs_arrays(&self, addresses: &Range<u64>) -> Range<u64> {
        let cut_at = |address| self.policy.array_at(address).filter(|older| self.is_kept(older));
        let start = cut_at(addresses.start).map_or(addresses.start, |older| older.start);
        start..cut_at(addresses.end - 1).map_or(addresses.end, |older| older.end)
    }

    fn is_kept(&self, addresses: &Range<u64>) -> bool {
        self.blocks.overlapping(addresses).all(|block| {
            chunk::covering(&chunk::overlap(&block.addresses, addresses)).all(|chunk| block.kept.contains(&chunk))
        })
    }

    /// Work that is being captured has been given this pointer. Its graph can run after the pool has freed the array.
    pub fn keep_for_graph(&mut self, stopper: &mut Stopper, pointer: u64) -> Option<()> {
        let pool = self.blocks.at(pointer).filter(|block| block.seen == Seen::ByArrays)?.pool?;
        let addresses = self.policy.array_at(pointer).filter(|_| graphs_outlive_arrays(pool))?;
        for start in self.blocks_of(pool, &addresses) {
            self.keep(stopper, start, &addresses);
        }
        Some(())
    }

    /// The starts of the blocks under an array that are its pool's own.
    fn blocks_of(&mut self, pool: Framework, addresses: &Range<u64>) -> Vec<u64> {
        let mut starts: Vec<u64> = self.blocks.overlapping(addresses).map(|block| block.addresses.start).collect();
        starts.retain(|&start| {
            let Some(block) = self.blocks.starting_at(start).filter(|block| block.pool == Some(pool)) else {
                return false;
            };
            // CuPy's pool takes a block of just the first array's size. Any other block that came through CuPy is the
            // program's own, with data that the pool knows nothing of.
            if pool == Framework::CuPy && block.seen != Seen::ByArrays && block.addresses != *addresses {
                block.pool = None;
            }
            block.pool.is_some()
        });
        starts
    }

    fn see_by_arrays(&mut self, start: u64) {
        let Some(block) = self.blocks.starting_at(start) else { return };
        if block.seen == Seen::Whole {
            self.policy.array_freed(start);
        }
        block.seen = Seen::ByArrays;
    }

    pub fn array_freed(&mut self, pool: Framework, start: u64) {
        let Some(block) = self.blocks.at(start) else { return };
        let Some(addresses) = self.policy.array_at(start).filter(|addresses| addresses.start == start) else { return };
        // A graph's arrays stay live for the policy, so that the graph's launch can name them.
        if block.pool == Some(pool) && block.seen == Seen::ByArrays && !self.is_kept(&addresses) {
            self.lately_freed.push(addresses);
        }
    }

    /// Extensions often launch a kernel on a temporary that they have just freed, which works until its pool makes
    /// another array. So one is kept until then, for as long as each launch names it.
    pub fn forget_lately_freed(&mut self, named: &[u64]) {
        let is_named = |addresses: &Range<u64>| named.iter().any(|pointer| addresses.contains(pointer));
        for addresses in self.lately_freed.extract_if(.., |addresses| !is_named(addresses)) {
            self.policy.array_freed(addresses.start);
        }
    }

    /// Preserves a block's part of these addresses until the block goes.
    fn keep(&mut self, stopper: &mut Stopper, start: u64, addresses: &Range<u64>) {
        let Some(block) = self.blocks.starting_at(start) else { return };
        let part = chunk::overlap(&block.addresses, addresses);
        for chunk in chunk::covering(&part) {
            if block.kept.insert(chunk) {
                self.policy.keep(chunk);
            }
        }
        self.back(stopper, &part, Claim::UnusedFrames);
    }

    /// Gives the block at an address the frames that it will have for good.
    pub fn fix_in_place(&mut self, stopper: &mut Stopper, address: u64, reach: Reach) -> Result<(), Status> {
        let Some(block) = self.blocks.at(address) else { return Ok(()) };
        if block.reached_by.is_none() {
            let addresses = block.addresses.clone();
            self.keep(stopper, addresses.start, &addresses);
            self.policy.pin(&addresses);
            if let Some(block) = self.blocks.starting_at(addresses.start) {
                block.reached_by = Some(reach);
                self.accounts.count_reached(block, 1);
            }
        }
        self.check_frames()
    }

    /// Call this before any work is submitted. It fails if some data has no memory behind it.
    pub fn prepare_for_work(&mut self, stopper: &mut Stopper) -> Result<(), Status> {
        self.free_put_off(stopper);
        self.keep_fitted(stopper);
        self.measure_link(stopper);
        // A pool reports its first array before it returns it. So a block that has none by now may be no pool's.
        for start in std::mem::take(&mut self.undecided) {
            let Some(block) = self.blocks.starting_at(start).filter(|block| block.seen == Seen::NotYet) else {
                continue;
            };
            block.seen = Seen::Whole;
            let addresses = block.addresses.clone();
            self.policy.array_made(addresses.clone());
            self.back(stopper, &addresses, Claim::SpareFrames);
        }
        self.check_frames()
    }

    /// Whether `prepare_for_work` has nothing to do for as long as this measurement of the room stands.
    pub fn is_at_rest(&self, measurement: u64) -> bool {
        let is_fitted = self.fitted.is_some_and(|(_, fitted_to)| fitted_to == measurement);
        let is_all_mapped = self.undecided.is_empty() && !self.lacks_frames && self.table.is_up_to_date();
        is_fitted && is_all_mapped && self.put_off.is_empty() && self.frames.counts().in_ram == 0
    }

    /// Tries again for any frame or mapping that the driver has refused.
    pub fn check_frames(&mut self) -> Result<(), Status> {
        if self.lacks_frames {
            self.make_up_for_missing_frames();
        }
        self.table.remap(&mut self.frames);
        if self.lacks_frames || !self.table.is_up_to_date() { Err(OUT_OF_MEMORY) } else { Ok(()) }
    }
}
