//! Whether it pays to bring a chunk back from RAM for a launch.
//!
//! A kernel can use its data in RAM, and one that reads it once loses less by that than a swap would cost. Both sides
//! are weighed in *crossings*: the time that one chunk takes to cross the link.

use std::ops::Range;

use crate::arrays::Arrays;
use crate::choice::{Choice, Source};
use crate::chunks::{Chunk, Chunks, Place};
use crate::forecast::{Forecaster, NEVER};
use crate::history::Time;

/// A small array is often read by every block of a kernel, so a use counts as at least this share of its chunk.
const LEAST_SHARE: f64 = 0.125;

/// Choosing victims takes time too. It waits until a chunk's uses in RAM have lost this many crossings.
const LOSS_WORTH_A_LOOK: f64 = 0.1;

/// A forecast for an irregular program is mostly wrong, but it still tells data in constant use from forgotten data.
const LEAST_TRUST: f64 = 0.03;

/// How much of a launch's data one chunk in RAM holds.
#[derive(Clone, Copy)]
pub struct PartInRam {
    pub chunk: Chunk,
    pub bytes: u64,
}

/// In the chunks' order.
pub fn parts_in_ram(chunks: &Chunks, named: &[Range<u64>]) -> Vec<PartInRam> {
    let mut pieces = Vec::new();
    for addresses in named {
        for (chunk, _) in chunks.within(addresses).filter(|(_, state)| state.place == Place::Ram) {
            pieces.push((chunk, chunks.overlap(chunk, addresses)));
        }
    }
    pieces.sort_unstable();

    let mut parts: Vec<PartInRam> = Vec::new();
    for (chunk, bytes) in pieces {
        match parts.last_mut() {
            // Two regions of one array can overlap.
            Some(last) if last.chunk == chunk => last.bytes = chunks.bytes.min(last.bytes + bytes),
            _ => parts.push(PartInRam { chunk, bytes }),
        }
    }
    parts
}

/// Adds what a launch would lose to each part's chunk, and returns the parts whose loss has come to matter.
pub fn worth_a_look(chunks: &mut Chunks, in_ram: &[PartInRam], passes: f64) -> Vec<PartInRam> {
    let mut candidates = Vec::new();
    for &part in in_ram {
        let loss = share(chunks, part.bytes) * passes;
        chunks.change(part.chunk, |state| {
            state.recent_loss += loss;
            if state.recent_loss >= LOSS_WORTH_A_LOOK && state.pins == 0 {
                state.recent_loss = 0.0;
                candidates.push(part);
            }
        });
    }
    candidates
}

fn share(chunks: &Chunks, bytes: u64) -> f64 {
    (bytes as f64 / chunks.bytes as f64).max(LEAST_SHARE)
}

pub struct Scales<'a> {
    pub chunks: &'a Chunks,
    pub arrays: &'a Arrays,
    pub forecaster: Forecaster<'a>,
    pub regularity: f64,
    pub swap_crossings: f64,
}

impl Scales<'_> {
    /// Whether to give a part the next frame of `choice`, for a launch that makes `passes` over it.
    pub fn fetch_pays(&self, part: PartInRam, passes: f64, choice: &Choice) -> bool {
        let Some(source) = choice.next_source() else { return false };
        // Once the displaced data is wanted, it is the one that loses. Uses after that are no gain.
        let (cost, gains_end) = if self.displaces_data(source, part.chunk) {
            (self.swap_crossings, choice.next_victim_wanted_at().max(displaced_at(source)))
        } else {
            (1.0, NEVER)
        };
        let loss_now = share(self.chunks, part.bytes) * passes;
        let loss_later = self.loss_foreseen(part.chunk, gains_end) * self.regularity.powi(2).max(LEAST_TRUST);
        loss_now + loss_later > cost
    }

    /// Whether bringing `chunk` into this frame sends other data to RAM, now or soon.
    fn displaces_data(&self, source: Source, chunk: Chunk) -> bool {
        match source {
            Source::Unused => false,
            Source::Victim => true,
            // A frame that temporaries come and go in only looks spare, unless the chunk will soon give it back.
            Source::Empty { emptied_at, .. } => {
                let mut regions = self.arrays.regions_within(self.chunks.addresses(chunk));
                self.forecaster.will_recur(emptied_at) && !regions.all(|region| self.forecaster.will_be_freed(region))
            }
        }
    }

    /// What later launches, before `end`, would lose with this chunk in RAM.
    fn loss_foreseen(&self, chunk: Chunk, end: Time) -> f64 {
        let mut loss = 0.0;
        for region in self.arrays.regions_within(self.chunks.addresses(chunk)) {
            let bytes = self.chunks.overlap(chunk, &region.addresses);
            loss += share(self.chunks, bytes) * self.forecaster.passes_before(region, end);
        }
        loss
    }
}

/// No data has to leave for an empty chunk's sake until an array is made in it.
fn displaced_at(source: Source) -> Time {
    match source {
        Source::Empty { next_birth, .. } => next_birth,
        Source::Unused | Source::Victim => 0,
    }
}
