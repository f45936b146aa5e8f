//! Builds a list of moves: which chunks give up their frames, and in what order.

use std::cmp::Reverse;

use crate::chunks::{Chunk, Chunks, Contents, Move, Place};
use crate::forecast::{Forecaster, NEVER};
use crate::history::Time;
use crate::victims::Victim;

/// Where the next frame on the GPU would come from.
#[derive(Clone, Copy)]
pub enum Source {
    /// One that no chunk has.
    Unused,
    /// That of a chunk that holds no array.
    Empty { emptied_at: Time, next_birth: Time },
    /// That of a chunk whose data must go to RAM first.
    Victim,
}

struct EmptyChunk {
    chunk: Chunk,
    emptied_at: Time,
    next_birth: Time,
}

/// Moves in the making. Carried out in order, they never need more frames on the GPU than there are.
#[derive(Default)]
pub struct Choice {
    pub moves: Vec<Move>,
    /// How many frames no chunk has. It is negative while chunks have more than the GPU can now spare.
    unused_frames: i64,
    /// The best comes last.
    empty_on_gpu: Vec<EmptyChunk>,
    /// Likewise.
    victims: Vec<Victim>,
    empty_in_ram: Vec<Chunk>,
    /// How many frames in RAM the moves so far have given up and not taken again.
    freed_in_ram: u64,
}

impl Choice {
    /// To begin with it takes no frame from any chunk, and so needs no stop.
    pub fn new(unused_frames: i64) -> Self {
        Self { unused_frames, ..Self::default() }
    }

    /// How many frames it can give with no copy to RAM.
    pub fn spare_frames(&self) -> i64 {
        self.unused_frames + self.empty_on_gpu.len() as i64
    }

    /// Lets it take the frames of chunks that hold no array.
    pub fn allow_empties(&mut self, chunks: &Chunks, forecaster: &Forecaster) {
        for (chunk, state) in chunks.all().filter(|(_, state)| state.arrays == 0 && state.pins == 0) {
            match state.place {
                Place::Gpu => {
                    let next_birth = forecaster.next_birth(chunk);
                    self.empty_on_gpu.push(EmptyChunk { chunk, emptied_at: state.emptied_at, next_birth });
                }
                Place::Ram => self.empty_in_ram.push(chunk),
                Place::Nowhere => {}
            }
        }
        // With no forecast, the chunk that has been empty longest is best, since a pool soon reuses what it has freed.
        self.empty_on_gpu.sort_unstable_by_key(|empty| (empty.next_birth, Reverse((empty.emptied_at, empty.chunk))));
    }

    /// Lets it send these chunks' data to RAM, the last of them first.
    pub fn allow_victims(&mut self, victims: Vec<Victim>) {
        self.victims = victims;
    }

    pub fn next_source(&self) -> Option<Source> {
        if self.unused_frames > 0 {
            Some(Source::Unused)
        } else if let Some(&EmptyChunk { emptied_at, next_birth, .. }) = self.empty_on_gpu.last() {
            Some(Source::Empty { emptied_at, next_birth })
        } else {
            self.victims.last().map(|_| Source::Victim)
        }
    }

    /// When the data that would be sent to RAM next is wanted.
    pub fn next_victim_wanted_at(&self) -> Time {
        self.victims.last().map_or(NEVER, |victim| victim.wanted_at)
    }

    /// Takes a frame for a chunk, and says whether there was one to be had.
    pub fn take_gpu_frame(&mut self) -> bool {
        if self.spare_frames() + (self.victims.len() as i64) < 1 {
            return false;
        }
        self.make_room(1);
        self.unused_frames -= 1;
        true
    }

    /// Takes frames from chunks until this many are unused, or no more can be taken.
    pub fn make_room(&mut self, frames: i64) {
        while self.unused_frames < frames {
            if let Some(EmptyChunk { chunk, .. }) = self.empty_on_gpu.pop() {
                self.add(chunk, Place::Gpu, Place::Nowhere, Contents::Dropped);
            } else if let Some(Victim { chunk, .. }) = self.victims.pop() {
                self.add(chunk, Place::Gpu, Place::Ram, Contents::Copied);
            } else {
                return;
            }
            self.unused_frames += 1;
        }
    }

    pub fn add(&mut self, chunk: Chunk, from: Place, to: Place, contents: Contents) {
        if to == Place::Ram {
            self.find_ram_frame();
        }
        if from == Place::Ram {
            self.freed_in_ram += 1;
        }
        self.moves.push(Move { chunk, from, to, contents });
    }

    /// A pool's idle cache must not make the job take more RAM, so an empty chunk gives up its frame if one can.
    fn find_ram_frame(&mut self) {
        if self.freed_in_ram > 0 {
            self.freed_in_ram -= 1;
        } else if let Some(chunk) = self.empty_in_ram.pop() {
            self.moves.push(Move { chunk, from: Place::Ram, to: Place::Nowhere, contents: Contents::Dropped });
        }
    }
}
