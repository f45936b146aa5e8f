//! Random events on a tiny GPU. [`Machine`] checks each move: that it starts where the chunk is, loses no data, never
//! overfills the GPU, and needs no stop when there can be none.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vramscope_pager::{Claim, Contents, Move, Pager, Place};

use crate::log::Event;
use crate::optimum::covering;
use crate::replay::{Behaviour, Machine, Stopping, hardware};

const CHUNK_BYTES: u64 = 1024;
const ADDRESSES: u64 = 40 * CHUNK_BYTES;
const BEHAVIOURS: [Behaviour; 3] = [
    Behaviour::REREADS,
    Behaviour { passes: 1.2, seconds_computing: 1e-9 },
    Behaviour { passes: 0.0, seconds_computing: 1e-3 },
];

#[derive(Clone, Debug)]
enum Action {
    Make(Range<u64>),
    Allocate(Range<u64>),
    /// Frees the first array at or after this address.
    Free(u64),
    Launch {
        kernel: usize,
        pointers: Vec<u64>,
    },
    SetStopping(Stopping),
    SetFrames(u64),
    Pin(Range<u64>),
    UnpinLast,
}

fn addresses() -> impl Strategy<Value = Range<u64>> {
    (0..ADDRESSES, 1..5 * CHUNK_BYTES).prop_map(|(start, len)| start..start + len)
}

fn action() -> impl Strategy<Value = Action> {
    let pointers = prop::collection::vec(prop_oneof![9 => 0..ADDRESSES, 1 => any::<u64>()], 0..5);
    prop_oneof![
        6 => addresses().prop_map(Action::Make),
        2 => addresses().prop_map(Action::Allocate),
        3 => (0..ADDRESSES).prop_map(Action::Free),
        16 => (0..BEHAVIOURS.len(), pointers).prop_map(|(kernel, pointers)| Action::Launch { kernel, pointers }),
        2 => Just(Action::SetStopping(Stopping::Possible)),
        1 => Just(Action::SetStopping(Stopping::Impossible)),
        1 => (0..16_u64).prop_map(Action::SetFrames),
        1 => addresses().prop_map(Action::Pin),
        1 => Just(Action::UnpinLast),
    ]
}

struct Run {
    machine: Machine,
    pins: Vec<Range<u64>>,
}

impl Run {
    fn new(frames: u64) -> Self {
        Self { machine: Machine::new(CHUNK_BYTES, frames * CHUNK_BYTES), pins: Vec::new() }
    }

    fn is_free(&self, addresses: &Range<u64>) -> bool {
        self.machine.arrays.range(..addresses.end).next_back().is_none_or(|(_, &end)| end <= addresses.start)
    }

    /// The pinned chunks that have a frame, and where.
    fn pinned_places(&self) -> Vec<(u64, Place)> {
        let chunks = self.pins.iter().flat_map(|addresses| covering(addresses, CHUNK_BYTES));
        chunks.map(|chunk| (chunk, self.machine.place(chunk))).filter(|&(_, place)| place != Place::Nowhere).collect()
    }

    fn perform(&mut self, action: &Action) {
        let pinned_before = self.pinned_places();
        match action.clone() {
            Action::Make(addresses) if self.is_free(&addresses) => self.apply(Event::Made(addresses)),
            Action::Allocate(addresses) if self.is_free(&addresses) => self.apply(Event::Allocated(addresses)),
            Action::Make(_) | Action::Allocate(_) => {}
            Action::Free(address) => {
                let first = self.machine.arrays.range(address..).next().map(|(&start, _)| start);
                self.apply(Event::Freed(first.unwrap_or(address)));
            }
            Action::Launch { kernel, pointers } => self.apply(Event::Launch { kernel, pointers, reach: None }),
            Action::SetStopping(stopping) => self.machine.stopping = stopping,
            Action::SetFrames(frames) => self.set_frames(frames),
            Action::Pin(addresses) => {
                self.machine.pager.pin(&addresses);
                self.pins.push(addresses);
            }
            Action::UnpinLast => {
                if let Some(addresses) = self.pins.pop() {
                    self.machine.pager.unpin(&addresses);
                }
            }
        }

        for (chunk, place) in pinned_before {
            assert_eq!(self.machine.place(chunk), place, "pinned chunk {chunk} moved");
        }
        for (&start, &end) in &self.machine.arrays {
            for chunk in covering(&(start..end), CHUNK_BYTES) {
                assert_ne!(self.machine.place(chunk), Place::Nowhere, "chunk {chunk} has data and no frame");
                assert_eq!(self.machine.pager.place(chunk), self.machine.place(chunk));
            }
        }
    }

    fn apply(&mut self, event: Event) {
        self.machine.apply(&event, &BEHAVIOURS);
    }

    fn set_frames(&mut self, frames: u64) {
        self.machine.gpu_frames = frames;
        let moves = self.machine.pager.set_gpu_frames(frames);
        if self.machine.stopping == Stopping::Possible {
            self.machine.carry_out(&moves);
            let mut pinned_on_gpu = self.pinned_places();
            pinned_on_gpu.retain(|&(_, place)| place == Place::Gpu);
            assert!(self.machine.frames_on_gpu() <= frames.max(pinned_on_gpu.len() as u64));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The actions come round three times, so that forecasts are made and acted on.
    #[test]
    fn no_events_lead_to_an_unsafe_move(frames in 0..16_u64, actions in prop::collection::vec(action(), 0..120)) {
        let mut run = Run::new(frames);
        for action in actions.iter().cycle().take(3 * actions.len()) {
            run.perform(action);
        }
    }

    #[test]
    fn a_program_that_fits_is_never_stopped(actions in prop::collection::vec(action(), 0..120)) {
        let mut run = Run::new(2 * ADDRESSES / CHUNK_BYTES);
        for action in actions.iter().filter(|action| !matches!(action, Action::SetFrames(_))) {
            run.perform(action);
        }
        prop_assert_eq!(run.machine.last_step().stops, 0);
        prop_assert_eq!(run.machine.peak_ram_frames, 0);
    }
}

/// A pool's arrays take the place of the allocation that they lie in, and a lost free must not leak a chunk.
#[test]
fn an_array_replaces_those_that_it_overlaps() {
    let mut pager = Run::new(4).machine.pager;
    let block = 0..4 * CHUNK_BYTES;
    pager.array_made(block.clone());
    let moves = pager.frames_for(&block, Claim::UnusedFrames);
    pager.moved(&moves);
    pager.array_made(CHUNK_BYTES..2 * CHUNK_BYTES);

    let destinations: Vec<Place> = pager.set_gpu_frames(0).iter().map(|one| one.to).collect();
    assert_eq!(destinations, [Place::Nowhere, Place::Nowhere, Place::Nowhere, Place::Ram]);
}

fn pager_with_one_frame() -> Pager {
    Pager::new(hardware(CHUNK_BYTES), 1)
}

fn make(pager: &mut Pager, chunk: u64, claim: Claim) -> Vec<Move> {
    let addresses = chunk * CHUNK_BYTES..(chunk + 1) * CHUNK_BYTES;
    pager.array_made(addresses.clone());
    let moves = pager.frames_for(&addresses, claim);
    pager.moved(&moves);
    moves
}

#[test]
fn a_kept_chunk_keeps_its_contents_until_it_is_let_go() {
    for is_let_go in [false, true] {
        let mut pager = pager_with_one_frame();
        make(&mut pager, 0, Claim::AnyFrame);
        pager.keep(0);
        pager.array_freed(0);
        if is_let_go {
            pager.let_go(0);
        }
        let made_room = make(&mut pager, 1, Claim::AnyFrame)[0];
        let expected = if is_let_go { (Place::Nowhere, Contents::Dropped) } else { (Place::Ram, Contents::Copied) };
        assert_eq!((made_room.to, made_room.contents), expected);
    }
}

#[test]
fn a_claim_on_spare_frames_displaces_an_idle_cache_but_no_data() {
    let mut pager = pager_with_one_frame();
    make(&mut pager, 0, Claim::AnyFrame);
    make(&mut pager, 1, Claim::SpareFrames);
    pager.array_freed(0);
    make(&mut pager, 2, Claim::SpareFrames);
    assert_eq!([0, 1, 2].map(|chunk| pager.place(chunk)), [Place::Nowhere, Place::Ram, Place::Gpu]);
}

#[test]
fn missing_frames_are_found_with_no_stop() {
    let mut pager = pager_with_one_frame();
    pager.array_made(0..2 * CHUNK_BYTES);
    let moves = pager.missing_frames();
    assert_eq!(
        moves.iter().map(|one| (one.to, one.needs_stop())).collect::<Vec<_>>(),
        [(Place::Gpu, false), (Place::Ram, false)]
    );
    pager.moved(&moves);
    assert_eq!(pager.missing_frames(), []);
}
