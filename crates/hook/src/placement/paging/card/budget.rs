//! How many frames a GPU can spare, and how much RAM must stand ready for the rest.

use std::time::{Duration, Instant};

use vramscope_model::spill::{SPARE_IN_RAM, SPARE_ON_GPU};
use vramscope_pager::Place;

use super::headroom::Headroom;
use super::parts::Card;
use crate::job::process;
use crate::placement::paging::chunk::CHUNK_BYTES;
use crate::placement::paging::stop::Stopper;
use crate::placement::spill::room;

/// Other processes take and free memory with no sign to this one. So while data is in RAM, the room is measured again
/// this often.
const REMEASURE_AFTER: Duration = Duration::from_millis(500);

impl Card {
    /// Takes up the room that has come free, or gives up frames to restore the headroom.
    pub fn fit_to_room(&mut self, stopper: &mut Stopper) {
        self.leave_room_for(stopper, 0);
    }

    /// As `fit_to_room`, but only if there is reason to think that the room has changed.
    pub fn keep_fitted(&mut self, stopper: &mut Stopper) {
        let Some((fitted_at, measurement)) = self.fitted else { return self.fit_to_room(stopper) };
        if self.frames.counts().in_ram > 0 && fitted_at.elapsed() > REMEASURE_AFTER {
            room::measure_room();
            self.fit_to_room(stopper);
        } else if measurement != room::measurement_count() {
            self.fit_to_room(stopper);
        }
    }

    /// Gives up frames for the sake of a request that cannot be paged. Returns whether it gave up any.
    pub fn leave_room_for(&mut self, stopper: &mut Stopper, bytes: u64) -> bool {
        self.fitted = Some((Instant::now(), room::measurement_count()));
        self.accounts.look_again();
        let held_before = self.frames.counts().on_gpu;
        let room_bytes = room::free_bytes(self.gpu) + held_before * CHUNK_BYTES;
        // Nothing is gained by making way for a request that is bound to fail.
        let Some(left) = room_bytes.checked_sub(bytes) else { return false };
        let headroom = process::job().map_or(0, |job| self.headroom.bytes(room::capacity(job, self.gpu)));
        let frame_count = (left.saturating_sub(headroom) / CHUNK_BYTES).saturating_sub(SPARE_ON_GPU);

        let moves = self.policy.set_gpu_frames(frame_count);
        let _ = self.carry_out(stopper, &moves);
        self.frames.counts().on_gpu < held_before
    }

    /// What could go to RAM, to make room.
    pub fn movable_bytes(&self) -> u64 {
        match self.headroom {
            Headroom::UntilNextStop => self.policy.movable_on_gpu() * CHUNK_BYTES,
            Headroom::ForGood => 0,
        }
    }

    /// The GPU has refused a frame that was thought to fit.
    pub(super) fn note_full_gpu(&mut self) {
        let with_frames = self.table.chunks().filter(|&chunk| self.policy.place(chunk) == Place::Gpu).count();
        self.policy.set_gpu_frames(with_frames as u64);
        room::measure_room();
    }

    /// Sets aside the RAM that the blocks would take if all were full, with this many chunks more. It is checked here,
    /// where the program can be refused, since a pool asks nobody before it fills a block.
    pub fn promise_ram(&mut self, more_chunks: u64) -> bool {
        self.frames.promise_ram(self.ram_frames_wanted(more_chunks))
    }

    pub(super) fn ram_frames_wanted(&self, more_chunks: u64) -> u64 {
        let chunk_count = self.blocks.chunk_count + self.unmapped_chunks + more_chunks;
        match chunk_count.saturating_sub(self.policy.gpu_frames()) {
            0 => 0,
            excess => excess + SPARE_IN_RAM,
        }
    }
}
