//! Blocks come and go.

use std::ops::Range;

use vramscope_model::work::Stream;
use vramscope_pager::{Claim, Contents, Move, Place};

use super::blocks::{Block, Kind, Seen};
use super::frames::Side;
use super::parts::Card;
use crate::driver::api::{Context, OUT_OF_MEMORY, Status};
use crate::ledger::{self, Charge, Space};
use crate::placement::paging::chunk::{self, Chunk};
use crate::placement::paging::footprint;
use crate::placement::paging::stop::Stopper;

impl Card {
    /// Maps a new block. After an error it is gone again, but its addresses are still the caller's to give back.
    pub fn add_block(&mut self, stopper: &mut Stopper, mut block: Block) -> Result<(), Status> {
        self.forget_lately_freed(&[]);
        let (addresses, kind) = (block.addresses.clone(), block.kind);
        // A pool may fill little of a block. Unless there is room for all of it, frames come with its arrays.
        let frameless = chunk::covering(&addresses).filter(|&chunk| self.policy.place(chunk) == Place::Nowhere);
        let waits_for_arrays = block.pool.is_some() && frameless.count() as i64 > self.policy.unused_frames();
        block.seen = if waits_for_arrays { Seen::NotYet } else { Seen::Whole };

        for chunk in chunk::covering(&addresses) {
            self.table.add(chunk);
            footprint::add(chunk);
        }
        self.charge_block(&block, 1);
        self.blocks.insert(block);
        if waits_for_arrays {
            self.undecided.push(addresses.start);
        } else {
            // A stream's allocation is made just before a kernel writes it.
            let claim = if kind == Kind::StreamOrdered { Claim::AnyFrame } else { Claim::SpareFrames };
            self.policy.array_made(addresses.clone());
            self.back(stopper, &addresses, claim);
        }

        if self.check_frames().is_err() {
            self.remove_block(addresses.start);
            return Err(OUT_OF_MEMORY);
        }
        self.promise_ram(0);
        self.note_piece(addresses.start);
        Ok(())
    }

    /// Lets the ledger see a program that takes whatever is free.
    fn note_piece(&mut self, start: u64) {
        self.publish_memory();
        let Some(block) = self.blocks.at(start) else { return };
        let on_gpu = chunk::covering(&block.addresses).filter(|&chunk| self.policy.place(chunk) == Place::Gpu);
        let bytes = on_gpu.map(|chunk| block.bytes_in(chunk)).sum();
        let space = if matches!(block.kind, Kind::Mapping(_)) { Space::Physical } else { Space::Device };
        ledger::with(|keeper| keeper.note_paged_piece(self.gpu, space, Charge { site: block.holder.on_gpu, bytes }));
    }

    /// Its chunks keep their frames and mappings, since work may still use them.
    pub fn remove_block(&mut self, start: u64) -> Option<Block> {
        self.forget_lately_freed(&[]);
        let block = self.blocks.remove(start)?;
        self.undecided.retain(|&other| other != start);
        self.put_off.retain(|&other| other != start);
        self.policy.arrays_freed_within(&block.addresses);
        for &chunk in &block.kept {
            self.policy.let_go(chunk);
        }
        if block.reached_by.is_some() {
            self.policy.unpin(&block.addresses);
            self.accounts.count_reached(&block, -1);
        }
        self.charge_block(&block, -1);
        self.promise_ram(0);
        Some(block)
    }

    fn charge_block(&mut self, block: &Block, sign: i64) {
        self.accounts.count_block(block, sign);
        for chunk in chunk::covering(&block.addresses) {
            self.accounts.charge_part(block, chunk, self.policy.place(chunk), sign);
        }
    }

    /// Frees a pointer that no work uses any more.
    pub fn free_now(&mut self, start: u64) {
        if let Some(block) = self.remove_block(start) {
            self.give_back(block.span());
        }
    }

    /// Its memory stays, for the next allocation, until it is trimmed or the room is wanted.
    pub fn free_in_order(&mut self, start: u64, stream: Stream) -> Result<(), Status> {
        let Some(block) = self.blocks.at(start) else { return Ok(()) };
        self.arena.give_after(block.span(), stream)?;
        self.remove_block(start);
        Ok(())
    }

    /// It is freed at the next stop, or with the next plain free in its context.
    pub fn put_off_free(&mut self, start: u64) {
        self.put_off.push(start);
    }

    /// For a caller that is about to wait for this context anyway, and will then free them.
    pub fn take_put_off(&mut self, context: Context) -> Vec<u64> {
        let is_its = |start: &mut u64| self.blocks.at(*start).is_some_and(|block| block.kind == Kind::Plain(context));
        self.put_off.extract_if(.., is_its).collect()
    }

    pub(super) fn free_put_off(&mut self, stopper: &mut Stopper) {
        if !self.put_off.is_empty() && stopper.stop().is_ok() {
            for start in std::mem::take(&mut self.put_off) {
                self.free_now(start);
            }
        }
    }

    /// Gives the arena addresses that no work uses, and the driver the memory that leaves idle.
    pub fn give_back(&mut self, addresses: Range<u64>) {
        self.arena.give(addresses);
        self.trim();
    }

    pub fn trim(&mut self) {
        self.arena.collect_finished();
        let unused: Vec<Chunk> = self.table.chunks().filter(|&chunk| self.arena.is_unused(chunk)).collect();
        self.release_chunks(unused);
        self.arena.free_unused_extents();
    }

    /// For chunks that have no block, and that no work uses.
    pub fn release_chunks(&mut self, chunks: impl IntoIterator<Item = Chunk>) {
        for chunk in chunks {
            if let Some(frame) = self.table.remove(chunk) {
                self.frames.give(frame);
            }
            let from = self.policy.place(chunk);
            self.enter_move(&Move { chunk, from, to: Place::Nowhere, contents: Contents::Dropped });
        }
        if self.table.chunks().next().is_none() {
            self.frames.give_up_scratch();
        }
        // What is asked for must never be more than what the driver holds, so the ledger hears first.
        self.publish_memory();
        self.release_spare_frames();
    }

    pub fn release_spare_frames(&mut self) {
        // A frame in RAM takes a thousand times as long to make, so those that the other blocks may want are kept.
        self.frames.release_free(Side::Ram, self.ram_frames_wanted(0));
        self.frames.release_free_on_gpu();
        self.promise_ram(0);
    }

    pub fn end_context(&mut self, context: Context) {
        self.copier.take_if(|copier| copier.context == context);
        self.arena.end_context(context);
        let its_own = self.blocks.all().filter(|block| block.kind == Kind::Plain(context));
        for span in its_own.map(Block::span).collect::<Vec<_>>() {
            self.remove_block(span.start);
            self.arena.give(span);
        }
        self.trim();
    }
}
