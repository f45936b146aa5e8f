//! Ranks the chunks that have data on the GPU, by when they are next wanted.
//!
//! That takes half a millisecond for a large GPU, and launches that find data in RAM ask for it one after another. A
//! forecast that reaches far ahead changes little in a few launches, so a ranking is used again for that long.

use crate::arrays::Arrays;
use crate::chunks::{Chunk, Chunks, Place, State};
use crate::forecast::Forecaster;
use crate::history::Time;

/// A ranking is good until this part of the wait for a victim's next use has passed, and for this many launches at most.
const GOOD_FOR_ONE_IN: Time = 32;
const MOST_AGE: Time = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Victim {
    pub wanted_at: Time,
    pub chunk: Chunk,
}

#[derive(Default)]
pub struct Ranking {
    made_at: Time,
    /// The best comes last.
    victims: Vec<Victim>,
}

impl Ranking {
    pub fn new(chunks: &Chunks, arrays: &Arrays, forecaster: &Forecaster) -> Self {
        // A chunk is wanted as soon as a new array is made in it, or any region in it is used.
        let by_birth = |(chunk, _)| Victim { wanted_at: forecaster.next_birth(chunk), chunk };
        let mut victims: Vec<Victim> = chunks.all().filter(|(_, state)| may_go(state)).map(by_birth).collect();
        for region in arrays.regions() {
            let covered = chunks.covering(&region.addresses);
            let index_of = |chunk: Chunk| victims.partition_point(|victim| victim.chunk < chunk);
            let indices = index_of(covered.start)..index_of(covered.end);
            if !indices.is_empty() {
                let wanted_at = forecaster.wanted_at(region);
                for victim in &mut victims[indices] {
                    victim.wanted_at = wanted_at.min(victim.wanted_at);
                }
            }
        }
        victims.sort_unstable();
        Self { made_at: forecaster.history.now(), victims }
    }

    /// At most `count` of those that can still go, leaving out the sorted chunks `in_use`. The best comes last.
    pub fn best(&self, chunks: &Chunks, count: usize, in_use: &[Chunk]) -> Vec<Victim> {
        let is_open =
            |victim: &Victim| in_use.binary_search(&victim.chunk).is_err() && may_go(&chunks.state(victim.chunk));
        let mut best: Vec<Victim> = self.victims.iter().rev().copied().filter(is_open).take(count).collect();
        best.reverse();
        best
    }

    /// The same, unless the ranking is too old to go by or has too few.
    pub fn best_if_recent(&self, chunks: &Chunks, count: usize, in_use: &[Chunk], now: Time) -> Option<Vec<Victim>> {
        let age = now - self.made_at;
        if age > MOST_AGE {
            return None;
        }
        let best = self.best(chunks, count, in_use);
        let least_wait = best.first()?.wanted_at.saturating_sub(self.made_at);
        (best.len() == count && age < least_wait / GOOD_FOR_ONE_IN).then_some(best)
    }
}

fn may_go(state: &State) -> bool {
    state.place == Place::Gpu && state.arrays > 0 && state.pins == 0
}
