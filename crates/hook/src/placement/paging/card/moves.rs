//! Carries out the policy's moves.

use std::ops::Range;
use std::time::Instant;

use vramscope_pager::{Claim, Contents, Move, Place};

use super::copier::Copier;
use super::frames::{Frame, Side};
use super::link;
use super::parts::Card;
use crate::driver::api::{self, NOT_INITIALIZED, Status};
use crate::ledger;
use crate::os::sys;
use crate::placement::paging::chunk::{self, CHUNK_BYTES};
use crate::placement::paging::stop::{Hindrance, Stopper};
use crate::placement::paging::watch;

/// The moves were not all made. Those that were have left everything in order.
pub struct Unfinished;

impl Card {
    pub fn carry_out(&mut self, stopper: &mut Stopper, moves: &[Move]) -> Result<(), Unfinished> {
        if moves.is_empty() {
            Ok(())
        } else if moves.iter().any(Move::needs_stop) {
            let made = self.in_a_stop(stopper, |card| card.make_moves(moves));
            self.accounts.cost.missed_stop_count += u64::from(made.is_none());
            made.unwrap_or(Err(Unfinished))
        } else {
            self.make_moves(moves)
        }
    }

    /// Gives frames to the chunks of an array that the policy has just been told of.
    pub(super) fn back(&mut self, stopper: &mut Stopper, addresses: &Range<u64>, claim: Claim) {
        let moves = self.policy.frames_for(addresses, claim);
        if self.carry_out(stopper, &moves).is_err() {
            self.make_up_for_missing_frames();
        }
    }

    /// Uses whatever frames can be had with no stop. If some are still missing, `lacks_frames` says so.
    pub(super) fn make_up_for_missing_frames(&mut self) {
        // A first failure may be the GPU's, and then the second try goes to RAM.
        self.lacks_frames = (0..2).all(|_| self.make_moves(&self.policy.missing_frames()).is_err());
    }

    /// Does so once, when there is first data in RAM.
    pub(super) fn measure_link(&mut self, stopper: &mut Stopper) {
        if !self.link_is_measured && self.frames.counts().in_ram > 0 {
            // If the copy itself cannot be timed, the assumed speed stands.
            self.link_is_measured = self.in_a_stop(stopper, Self::time_a_copy).is_some();
        }
    }

    fn time_a_copy(&mut self) -> Option<()> {
        let chunk = self.table.chunks().find(|&chunk| self.policy.place(chunk) == Place::Ram)?;
        let in_ram = self.table.frame(chunk)?.window(self.ordinal).ok()?;
        let on_gpu = self.frames.scratch().ok()?.window(self.ordinal).ok()?;
        self.policy.set_hardware(link::measure(in_ram, on_gpu, self.copier.as_ref()?.to_gpu)?);
        Some(())
    }

    /// Runs `work` while the GPUs are idle, with the copier's context current. `None` if they cannot be stopped.
    fn in_a_stop<T>(&mut self, stopper: &mut Stopper, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        match stopper.stop() {
            Ok(()) => {}
            Err(Hindrance::Busy) => return None,
            Err(Hindrance::OldDriver) => {
                ledger::with(|keeper| keeper.book().paging(self.gpu).driver_is_too_old.set(1));
                return None;
            }
        }
        let began = Instant::now();
        let context = self.copier.as_ref().map(|copier| copier.context).or(stopper.context_on(self.gpu))?;
        let result = api::in_context(context, || {
            if self.copier.is_none() {
                self.copier = Copier::new(context).ok();
            }
            work(self)
        });
        self.accounts.cost.stop_count += 1;
        self.accounts.cost.stalled += began.elapsed();
        result
    }

    fn make_moves(&mut self, moves: &[Move]) -> Result<(), Unfinished> {
        if !self.has_opened_windows && moves.iter().any(|one| one.to == Place::Gpu && one.contents == Contents::Copied)
        {
            self.open_windows();
        }
        let done_count = moves.iter().take_while(|one| self.begin_move_in_step(one).is_ok()).count();
        // The copies go through the frames' windows, so the remapping can take place while they run.
        self.table.remap(&mut self.frames);
        if let Some(copier) = &mut self.copier {
            copier.finish();
        }
        for done in &moves[..done_count] {
            self.enter_move(done);
        }
        self.publish_memory();
        self.frames.release_free_on_gpu();
        if done_count == moves.len() { Ok(()) } else { Err(Unfinished) }
    }

    /// Once data comes back from RAM it keeps moving, and in time every frame on the GPU is copied. A window that is made
    /// between two copies leaves the link idle, so all are made now. Under `ulimit -v` the program may need the addresses.
    fn open_windows(&mut self) {
        self.has_opened_windows = true;
        if sys::address_limit().is_none() {
            for frame in self.table.frames().filter(|frame| frame.side == Side::Gpu) {
                // If it fails, the frame's first copy tries again.
                let _ = frame.window(self.ordinal);
            }
        }
    }

    pub(super) fn enter_move(&mut self, done: &Move) {
        self.policy.moved(&[*done]);
        match done.to {
            Place::Gpu => watch::note_use_of_gpu(&self.policy),
            Place::Ram => watch::note_use_of_ram(),
            Place::Nowhere => {}
        }
        for block in self.blocks.overlapping(&chunk::addresses_of(done.chunk)) {
            self.accounts.charge_part(block, done.chunk, done.from, -1);
            self.accounts.charge_part(block, done.chunk, done.to, 1);
        }
    }

    /// On an H200, giving access to a mapping waits for the copies to RAM that are queued, for up to 1 ms. With many
    /// queued, next to no remapping gets done until they end. So each has the link to itself, and the remapping that
    /// goes with it ends just after it does. Copies to the GPU hold nothing up.
    fn begin_move_in_step(&mut self, one: &Move) -> Result<(), Status> {
        if one.to == Place::Ram && one.contents == Contents::Copied {
            self.table.remap(&mut self.frames);
        }
        self.begin_move(one)
    }

    /// Gives the chunk its new frame, and starts the copy. After an error, it is as it was.
    fn begin_move(&mut self, one: &Move) -> Result<(), Status> {
        let new = match one.to {
            Place::Gpu => Some(self.filled_frame(one, Side::Gpu)?),
            Place::Ram => Some(self.filled_frame(one, Side::Ram)?),
            Place::Nowhere => None,
        };
        if let Some(old) = self.table.set_frame(one.chunk, new) {
            self.frames.give(old);
        }
        Ok(())
    }

    fn filled_frame(&mut self, one: &Move, side: Side) -> Result<Frame, Status> {
        if one.contents == Contents::Copied {
            self.frames.stock(side);
        }
        let mut frame = match self.frames.take(side) {
            Ok(frame) => frame,
            Err(error) => {
                if side == Side::Gpu {
                    self.note_full_gpu();
                }
                return Err(error);
            }
        };
        if one.contents == Contents::Copied
            && let Err(error) = self.start_copy(one, &mut frame, side)
        {
            self.frames.give(frame);
            return Err(error);
        }
        Ok(frame)
    }

    fn start_copy(&mut self, one: &Move, to: &mut Frame, side: Side) -> Result<(), Status> {
        let from = self.table.frame(one.chunk).ok_or(NOT_INITIALIZED)?.window(self.ordinal)?;
        self.copier.as_mut().ok_or(NOT_INITIALIZED)?.start(from, to.window(self.ordinal)?, side)?;
        match side {
            Side::Gpu => self.accounts.cost.moved_in_bytes += CHUNK_BYTES,
            Side::Ram => self.accounts.cost.moved_out_bytes += CHUNK_BYTES,
        }
        Ok(())
    }
}
