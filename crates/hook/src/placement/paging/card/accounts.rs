//! Gathers what the ledger must hear, so that it hears of each change whole.

use vramscope_model::spill::SPARE_ON_GPU;
use vramscope_pager::Place;
use vramscope_shm::SiteId;

use super::blocks::{Block, Reach};
use super::frames::Counts;
use super::headroom::Headroom;
use crate::ledger::{self, PagedMemory, PagingCost};
use crate::os::arch::Registers;
use crate::placement::paging::chunk::{self, CHUNK_BYTES, Chunk};

#[derive(Clone, Copy, Default, PartialEq)]
struct Totals {
    frames: Counts,
    frames_needed: u64,
    allocated_bytes: u64,
    charged_ram_bytes: u64,
    shared_bytes: u64,
    registered_bytes: u64,
}

#[derive(Default)]
pub struct Accounts {
    pub cost: PagingCost,
    changes: Vec<(SiteId, i64)>,
    totals: Totals,
    published: Totals,
    /// The most that the process has held on the GPU apart from frames.
    peak_unpaged_bytes: u64,
}

impl Accounts {
    /// `sign` is 1 to charge, and -1 to take a charge back.
    pub(super) fn charge_part(&mut self, block: &Block, chunk: Chunk, place: Place, sign: i64) {
        let amount = sign * block.bytes_in(chunk) as i64;
        match place {
            Place::Gpu => self.changes.push((block.holder.on_gpu, amount)),
            Place::Ram => {
                self.changes.push((block.holder.in_ram, amount));
                self.totals.charged_ram_bytes = self.totals.charged_ram_bytes.saturating_add_signed(amount);
            }
            Place::Nowhere => {}
        }
    }

    pub(super) fn count_block(&mut self, block: &Block, sign: i64) {
        let amount = sign * chunk::len(&block.span()) as i64;
        self.totals.allocated_bytes = self.totals.allocated_bytes.saturating_add_signed(amount);
    }

    pub(super) fn count_reached(&mut self, block: &Block, sign: i64) {
        let total = match block.reached_by {
            Some(Reach::Process) => &mut self.totals.shared_bytes,
            Some(Reach::Device) => &mut self.totals.registered_bytes,
            None => return,
        };
        *total = total.saturating_add_signed(sign * chunk::len(&block.addresses) as i64);
    }

    pub(super) fn publish_memory(&mut self, gpu: u8, frames: Counts, frames_needed: u64, headroom: Headroom) {
        self.totals = Totals { frames, frames_needed, ..self.totals };
        if self.changes.is_empty() && self.totals == self.published {
            return;
        }
        let totals = self.totals;
        let memory = PagedMemory {
            changes: &self.changes,
            spare_ram_bytes: (frames.in_ram * CHUNK_BYTES).saturating_sub(totals.charged_ram_bytes),
            surplus_bytes: ((frames.on_gpu + frames.in_ram) * CHUNK_BYTES) as i64 - totals.allocated_bytes as i64,
        };
        ledger::with(|keeper| {
            keeper.enter_paged(gpu, &memory);
            let unpaged_bytes = keeper.held_bytes(gpu).saturating_sub(frames.on_gpu * CHUNK_BYTES);
            self.peak_unpaged_bytes = self.peak_unpaged_bytes.max(unpaged_bytes);

            let paging = keeper.book().paging(gpu);
            let used_bytes = self.peak_unpaged_bytes + (frames_needed + SPARE_ON_GPU) * CHUNK_BYTES;
            paging.fits_in_bytes.keep_highest(headroom.added_to(used_bytes));
            paging.peak_shared_bytes.keep_highest(totals.shared_bytes);
            paging.peak_registered_bytes.keep_highest(totals.registered_bytes);
        });
        self.changes.clear();
        self.published = totals;
    }

    /// Has the next `publish_memory` look at what the process holds, though nothing paged may have changed.
    pub(super) fn look_again(&mut self) {
        self.published = Totals::default();
    }

    pub(super) fn publish_cost(&mut self, gpu: u8, from: Registers) {
        let cost = std::mem::take(&mut self.cost);
        if cost != PagingCost::default() {
            ledger::with(|keeper| keeper.enter_paging_cost(from, gpu, &cost));
        }
    }
}
