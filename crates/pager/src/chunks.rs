//! Where each chunk is. A chunk is an aligned piece of the program's addresses, and the unit that moves. A frame is
//! the memory behind one, on the GPU or in RAM.

use std::collections::BTreeMap;
use std::ops::Range;

/// A chunk's address, divided by the size of a chunk.
pub type Chunk = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Gpu,
    Ram,
    /// It has no frame of its own. That is only for a chunk that holds no array.
    Nowhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Copied,
    /// Nothing in the chunk has been written yet, or all of it has been freed.
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub chunk: Chunk,
    pub from: Place,
    pub to: Place,
    pub contents: Contents,
}

impl Move {
    /// Whether the GPU must be idle. Work that is still running may use any chunk that has a frame, even an empty one.
    pub fn needs_stop(&self) -> bool {
        self.from != Place::Nowhere
    }
}

#[derive(Clone, Copy)]
pub struct State {
    pub place: Place,
    /// How many live arrays lie in it, wholly or in part. Each reason to keep its contents counts as one.
    pub arrays: u32,
    /// How many reasons it has to stay where it is.
    pub pins: u32,
    /// When its last array was freed.
    pub emptied_at: u64,
    /// What launches have lost by using it in RAM since a move was last considered, in crossings.
    pub recent_loss: f64,
}

const UNUSED: State = State { place: Place::Nowhere, arrays: 0, pins: 0, emptied_at: 0, recent_loss: 0.0 };

#[derive(Default)]
struct Counts {
    on_gpu: u64,
    pinned_on_gpu: u64,
    in_ram: u64,
    occupied: u64,
}

impl Counts {
    /// The one way to change a chunk, so that the counts stay true.
    fn change(&mut self, state: &mut State, change: impl FnOnce(&mut State)) {
        let before = *state;
        change(state);
        let after = *state;

        self.on_gpu = self.on_gpu + u64::from(after.place == Place::Gpu) - u64::from(before.place == Place::Gpu);
        let is_pinned_on_gpu = |state: State| u64::from(state.place == Place::Gpu && state.pins > 0);
        self.pinned_on_gpu = self.pinned_on_gpu + is_pinned_on_gpu(after) - is_pinned_on_gpu(before);
        self.in_ram = self.in_ram + u64::from(after.place == Place::Ram) - u64::from(before.place == Place::Ram);
        self.occupied = self.occupied + u64::from(after.arrays > 0) - u64::from(before.arrays > 0);
    }
}

pub struct Chunks {
    pub bytes: u64,
    states: BTreeMap<Chunk, State>,
    counts: Counts,
}

impl Chunks {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, states: BTreeMap::new(), counts: Counts::default() }
    }

    pub fn on_gpu(&self) -> u64 {
        self.counts.on_gpu
    }

    pub fn pinned_on_gpu(&self) -> u64 {
        self.counts.pinned_on_gpu
    }

    pub fn in_ram(&self) -> u64 {
        self.counts.in_ram
    }

    /// How many hold an array.
    pub fn occupied(&self) -> u64 {
        self.counts.occupied
    }

    pub fn covering(&self, addresses: &Range<u64>) -> Range<Chunk> {
        if addresses.is_empty() {
            return 0..0;
        }
        addresses.start / self.bytes..addresses.end.div_ceil(self.bytes)
    }

    pub fn addresses(&self, chunk: Chunk) -> Range<u64> {
        chunk * self.bytes..(chunk + 1) * self.bytes
    }

    /// How many of these addresses lie in the chunk.
    pub fn overlap(&self, chunk: Chunk, addresses: &Range<u64>) -> u64 {
        let own = self.addresses(chunk);
        own.end.min(addresses.end).saturating_sub(own.start.max(addresses.start))
    }

    pub fn state(&self, chunk: Chunk) -> State {
        self.states.get(&chunk).copied().unwrap_or(UNUSED)
    }

    pub fn all(&self) -> impl Iterator<Item = (Chunk, &State)> {
        self.states.iter().map(|(&chunk, state)| (chunk, state))
    }

    pub fn within(&self, addresses: &Range<u64>) -> impl Iterator<Item = (Chunk, &State)> + use<'_> {
        self.states.range(self.covering(addresses)).map(|(&chunk, state)| (chunk, state))
    }

    pub fn are_all_on_gpu(&self, addresses: &Range<u64>) -> bool {
        self.within(addresses).filter(|(_, state)| state.place == Place::Gpu).count()
            == self.covering(addresses).count()
    }

    pub fn change(&mut self, chunk: Chunk, change: impl FnOnce(&mut State)) {
        let state = self.states.entry(chunk).or_insert(UNUSED);
        self.counts.change(state, change);
        if state.place == Place::Nowhere && state.arrays == 0 && state.pins == 0 {
            self.states.remove(&chunk);
        }
    }

    /// Changes each chunk under these addresses, in anything but its place.
    pub fn change_within(&mut self, addresses: &Range<u64>, change: impl Fn(&mut State)) {
        let mut left = self.covering(addresses);
        // This is done for every array. A chunk with a frame has an entry and keeps it, so one search serves a run of them.
        for (&chunk, state) in self.states.range_mut(left.clone()) {
            if chunk != left.start || state.place == Place::Nowhere {
                break;
            }
            self.counts.change(state, &change);
            left.start += 1;
        }
        for chunk in left {
            self.change(chunk, &change);
        }
    }
}
