//! When arrays were made in each chunk. A pool that has settled makes them in the same places in every step.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::chunks::Chunk;
use crate::history::Time;

/// Older ones are forgotten.
const MOST_BIRTHS: usize = 1 << 18;

#[derive(Default)]
pub struct Births {
    /// In rising order.
    times: FxHashMap<Chunk, VecDeque<Time>>,
    /// The chunk of each birth, the oldest first.
    in_order: VecDeque<Chunk>,
}

impl Births {
    pub fn add(&mut self, chunk: Chunk, now: Time) {
        let times = self.times.entry(chunk).or_default();
        if times.back() == Some(&now) {
            return;
        }
        times.push_back(now);
        self.in_order.push_back(chunk);
        if self.in_order.len() > MOST_BIRTHS {
            self.forget_oldest();
        }
    }

    pub fn first_since(&self, chunk: Chunk, since: Time) -> Option<Time> {
        let times = self.times.get(&chunk)?;
        times.get(times.partition_point(|&time| time < since)).copied()
    }

    fn forget_oldest(&mut self) {
        let Some(chunk) = self.in_order.pop_front() else { return };
        let Some(times) = self.times.get_mut(&chunk) else { return };
        times.pop_front();
        if times.is_empty() {
            self.times.remove(&chunk);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_are_forgotten_along_with_their_chunks() {
        let mut births = Births::default();
        births.add(7, 0);
        births.add(8, 1);
        for now in 2..MOST_BIRTHS as Time + 2 {
            births.add(8, now);
        }
        assert_eq!([births.first_since(7, 0), births.first_since(8, 0)], [None, Some(2)]);
        assert_eq!(births.times.len(), 1);
    }
}
