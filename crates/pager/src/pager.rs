//! The events that a pager is told of, and what it answers.

use std::ops::Range;
use std::time::Duration;

use crate::choice::Choice;
use crate::chunks::{Chunk, Chunks, Contents, Move, Place};
use crate::fetch::{self, PartInRam, Scales};
use crate::kernels::{ClassId, Trial};
use crate::knowledge::{Knowledge, KnownLaunch};
use crate::launch::Launch;
use crate::victims::{Ranking, Victim};

/// What a move costs on this machine.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    pub chunk_bytes: u64,
    pub link_bytes_per_second: f64,
    /// Sending one chunk to RAM while another comes back, with the remapping of both.
    pub swap: Duration,
}

impl Hardware {
    fn swap_crossings(self) -> f64 {
        self.swap.as_secs_f64() * self.link_bytes_per_second / self.chunk_bytes as f64
    }
}

/// What to do before a launch.
#[derive(Debug, Default)]
pub struct Advice {
    /// To be carried out in order, while the GPU is idle, or not at all.
    pub moves: Vec<Move>,
    /// It holds only if the moves are made.
    pub trial: Option<Trial>,
    /// What the launch is expected to lose by using data in RAM, with the moves and without them.
    pub loss_if_moved: Duration,
    pub loss_if_left: Duration,
}

/// Which frames on the GPU a new array may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Any, even if other data must go to RAM. A pool makes an array just before a kernel writes it.
    AnyFrame,
    /// Also those of empty chunks, but no data goes to RAM. A plain allocation may not be used for a long time.
    SpareFrames,
    /// Only those that no chunk has. That needs no stop, and drops no contents, so it also suits an older array.
    UnusedFrames,
}

pub struct Pager {
    gpu_frames: u64,
    swap_crossings: f64,
    chunks: Chunks,
    knowledge: Knowledge,
    ranking: Ranking,
    peak_occupied: u64,
}

impl Pager {
    pub fn new(hardware: Hardware, gpu_frames: u64) -> Self {
        Self {
            gpu_frames,
            swap_crossings: hardware.swap_crossings(),
            chunks: Chunks::new(hardware.chunk_bytes),
            knowledge: Knowledge::new(hardware.chunk_bytes, hardware.link_bytes_per_second),
            ranking: Ranking::default(),
            peak_occupied: 0,
        }
    }

    /// For when the link has been measured. The size of a chunk must stay the same.
    pub fn set_hardware(&mut self, hardware: Hardware) {
        self.swap_crossings = hardware.swap_crossings();
        self.knowledge.kernels.link_bytes_per_second = hardware.link_bytes_per_second;
    }

    /// The addresses of the live array that has this one.
    pub fn array_at(&self, address: u64) -> Option<Range<u64>> {
        self.knowledge.arrays.around(address)
    }

    pub fn place(&self, chunk: Chunk) -> Place {
        self.chunks.state(chunk).place
    }

    /// How many chunks on the GPU are not pinned there.
    pub fn movable_on_gpu(&self) -> u64 {
        self.chunks.on_gpu() - self.chunks.pinned_on_gpu()
    }

    pub fn has_data_in_ram(&self) -> bool {
        self.chunks.in_ram() > 0
    }

    /// How long the part of these addresses that is in RAM takes to cross the link.
    pub fn crossing_time(&self, addresses: &Range<u64>) -> Duration {
        let in_ram = fetch::parts_in_ram(&self.chunks, std::slice::from_ref(addresses));
        self.knowledge.kernels.time_on_link(1.0, in_ram.iter().map(|part| part.bytes).sum())
    }

    /// With this many frames on the GPU, no data would have had to leave it.
    pub fn frames_needed(&self) -> u64 {
        self.peak_occupied
    }

    /// Enters a new array, in place of any that it overlaps. Before anything uses it, [`Self::frames_for`] must give
    /// its chunks frames.
    pub fn array_made(&mut self, addresses: Range<u64>) {
        if addresses.is_empty() {
            return;
        }
        self.arrays_freed_within(&addresses);
        self.chunks.change_within(&addresses, |state| state.arrays += 1);
        self.knowledge.array_made(&self.chunks, addresses);
        self.peak_occupied = self.peak_occupied.max(self.chunks.occupied());
    }

    /// Frees every array that has any of these addresses.
    pub fn arrays_freed_within(&mut self, addresses: &Range<u64>) {
        while let Some(overlapped) = self.knowledge.arrays.any_start_within(addresses) {
            self.array_freed(overlapped);
        }
    }

    pub fn array_freed(&mut self, start: u64) {
        let Some(addresses) = self.knowledge.array_freed(start) else { return };
        let now = self.knowledge.now();
        self.chunks.change_within(&addresses, |state| {
            state.arrays -= 1;
            state.emptied_at = now;
        });
    }

    /// The moves that give a frame to each chunk of an array that has just been made.
    pub fn frames_for(&mut self, addresses: &Range<u64>, claim: Claim) -> Vec<Move> {
        if self.chunks.are_all_on_gpu(addresses) {
            return Vec::new();
        }
        let mut needy = Vec::new();
        for chunk in self.chunks.covering(addresses) {
            let state = self.chunks.state(chunk);
            // The new array has no contents yet. If it has a chunk in RAM to itself, that can move with no copy.
            let is_free_to_move = state.arrays == 1 && state.pins == 0 && claim == Claim::AnyFrame;
            if state.place == Place::Nowhere || (state.place == Place::Ram && is_free_to_move) {
                needy.push((chunk, state.place));
            }
        }
        if needy.is_empty() {
            return Vec::new();
        }

        let in_use: Vec<Chunk> = self.chunks.covering(addresses).collect();
        let mut choice = match claim {
            Claim::AnyFrame => self.choice_of(needy.len() as i64, &in_use),
            Claim::SpareFrames => self.choice_of_spare(needy.len() as i64),
            Claim::UnusedFrames => Choice::new(self.unused_frames()),
        };
        for (chunk, from) in needy {
            if choice.take_gpu_frame() {
                choice.add(chunk, from, Place::Gpu, Contents::Dropped);
            } else if from == Place::Nowhere {
                choice.add(chunk, from, Place::Ram, Contents::Dropped);
            }
        }
        choice.moves
    }

    /// The moves that give a frame to every chunk that holds something and has none. They need no stop.
    pub fn missing_frames(&self) -> Vec<Move> {
        let mut choice = Choice::new(self.unused_frames());
        for (chunk, _) in self.chunks.all().filter(|(_, state)| state.arrays > 0 && state.place == Place::Nowhere) {
            let to = if choice.take_gpu_frame() { Place::Gpu } else { Place::Ram };
            choice.add(chunk, Place::Nowhere, to, Contents::Dropped);
        }
        choice.moves
    }

    /// Preserves a chunk's contents whether or not an array is in it, until [`Self::let_go`]. It can still move.
    pub fn keep(&mut self, chunk: Chunk) {
        self.chunks.change(chunk, |state| state.arrays += 1);
        self.peak_occupied = self.peak_occupied.max(self.chunks.occupied());
    }

    pub fn let_go(&mut self, chunk: Chunk) {
        self.chunks.change(chunk, |state| state.arrays -= 1);
    }

    /// Keeps these chunks where they are until as many calls of [`Self::unpin`].
    pub fn pin(&mut self, addresses: &Range<u64>) {
        self.chunks.change_within(addresses, |state| state.pins += 1);
    }

    pub fn unpin(&mut self, addresses: &Range<u64>) {
        self.chunks.change_within(addresses, |state| state.pins = state.pins.saturating_sub(1));
    }

    /// Changes how many frames the GPU has for chunks. Returns the moves that get down to that, as far as pins allow.
    pub fn set_gpu_frames(&mut self, gpu_frames: u64) -> Vec<Move> {
        self.gpu_frames = gpu_frames;
        let mut choice = self.choice_of(0, &[]);
        choice.make_room(0);
        choice.moves
    }

    /// Enters moves that have been carried out.
    pub fn moved(&mut self, moves: &[Move]) {
        for done in moves {
            self.chunks.change(done.chunk, |state| state.place = done.to);
        }
    }

    pub fn timed(&mut self, trial: Trial, took: Duration) {
        self.knowledge.kernels.record(trial, took);
    }

    /// Enters a launch that is about to be made.
    pub fn launch(&mut self, launch: &Launch) -> Advice {
        let Some(KnownLaunch { class, regions, named_bytes }) = self.knowledge.launch(launch) else {
            return Advice::default();
        };
        // A program that fits is not even timed.
        if !self.has_data_in_ram() {
            return Advice::default();
        }

        let named: Vec<Range<u64>> =
            regions.iter().map(|&key| self.knowledge.arrays.region(key).addresses.clone()).collect();
        let mut in_ram = fetch::parts_in_ram(&self.chunks, &named);
        let moves = self.fetches(class, &named, &in_ram);
        let loss_if_left = self.knowledge.kernels.loss(class, in_ram.iter().map(|part| part.bytes).sum());
        in_ram.retain(|part| !moves.iter().any(|one| one.chunk == part.chunk));
        let bytes_in_ram = in_ram.iter().map(|part| part.bytes).sum();
        let trial = self.knowledge.kernels.trial(class, named_bytes, bytes_in_ram);
        Advice { moves, trial, loss_if_moved: self.knowledge.kernels.loss(class, bytes_in_ram), loss_if_left }
    }

    fn fetches(&mut self, class: ClassId, named: &[Range<u64>], in_ram: &[PartInRam]) -> Vec<Move> {
        // A kernel first runs where its data lies, since that is the only way to learn what it loses there.
        if !self.knowledge.kernels.has_run_in_ram(class) {
            return Vec::new();
        }
        let passes = self.knowledge.kernels.passes(class);
        let candidates = fetch::worth_a_look(&mut self.chunks, in_ram, passes);
        if candidates.is_empty() {
            return Vec::new();
        }

        let mut in_use: Vec<Chunk> = named.iter().flat_map(|addresses| self.chunks.covering(addresses)).collect();
        in_use.sort_unstable();
        let mut choice = Choice::new(self.unused_frames());
        choice.allow_empties(&self.chunks, &self.knowledge.forecaster());
        // One is needed even if there are frames to spare, since its next use bounds what a fetch gains.
        let victim_count = (candidates.len() as i64 - choice.spare_frames()).max(1);
        choice.allow_victims(self.best_victims(victim_count as usize, &in_use));

        let scales = Scales {
            chunks: &self.chunks,
            arrays: &self.knowledge.arrays,
            forecaster: self.knowledge.forecaster(),
            regularity: self.knowledge.regularity(),
            swap_crossings: self.swap_crossings,
        };
        for part in candidates {
            if scales.fetch_pays(part, passes, &choice) && choice.take_gpu_frame() {
                choice.add(part.chunk, Place::Ram, Place::Gpu, Contents::Copied);
            }
        }
        choice.moves
    }

    pub fn gpu_frames(&self) -> u64 {
        self.gpu_frames
    }

    /// It is negative while chunks have more than the GPU can now spare.
    pub fn unused_frames(&self) -> i64 {
        self.gpu_frames as i64 - self.chunks.on_gpu() as i64
    }

    /// A choice that has this many frames to give, if they can be had.
    fn choice_of(&mut self, frames: i64, in_use: &[Chunk]) -> Choice {
        let mut choice = self.choice_of_spare(frames);
        if choice.spare_frames() < frames {
            choice.allow_victims(self.best_victims((frames - choice.spare_frames()) as usize, in_use));
        }
        choice
    }

    fn best_victims(&mut self, count: usize, in_use: &[Chunk]) -> Vec<Victim> {
        if let Some(victims) = self.ranking.best_if_recent(&self.chunks, count, in_use, self.knowledge.now()) {
            return victims;
        }
        self.ranking = Ranking::new(&self.chunks, &self.knowledge.arrays, &self.knowledge.forecaster());
        self.ranking.best(&self.chunks, count, in_use)
    }

    fn choice_of_spare(&self, frames: i64) -> Choice {
        let mut choice = Choice::new(self.unused_frames());
        if choice.spare_frames() < frames {
            choice.allow_empties(&self.chunks, &self.knowledge.forecaster());
        }
        choice
    }
}
