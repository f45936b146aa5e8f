//! Runs a log through the pager on a model of a GPU, which checks every move and adds up the time lost.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

pub use vramscope_model::spill::CHUNK_BYTES;
use vramscope_model::work::Kernel;
use vramscope_pager::{Chunk, Claim, Contents, Hardware, Launch, Move, Pager, Place};

use crate::log::{Event, Log, MIB};
use crate::optimum::{covering, reached};

// Measured on an H200 with PCIe 5. Only the cost of mapping RAM grows much with its size.
pub const LINK_BYTES_PER_SECOND: f64 = 52e9;
const GPU_BYTES_PER_SECOND: f64 = 4e12;
const MAP_RAM_SECONDS_PER_BYTE: f64 = 190e-6 / (20 * MIB) as f64;
const UNMAP_RAM_SECONDS: f64 = 60e-6;
const MAP_GPU_SECONDS: f64 = 35e-6;
const UNMAP_GPU_SECONDS: f64 = 25e-6;
/// What is left of remapping a chunk when its copy to RAM has ended.
const AFTER_COPY_OUT_SECONDS: f64 = 45e-6;

/// As the hook takes it to be.
pub fn hardware(chunk_bytes: u64) -> Hardware {
    let swap = Duration::from_micros(800).mul_f64(chunk_bytes as f64 / CHUNK_BYTES as f64);
    Hardware { chunk_bytes, link_bytes_per_second: LINK_BYTES_PER_SECOND, swap }
}

/// How a kernel behaves. The pager is not told, and has to time it.
#[derive(Clone, Copy)]
pub struct Behaviour {
    pub passes: f64,
    pub seconds_computing: f64,
}

impl Behaviour {
    /// Such a kernel always gains by having its data on the GPU, as the optimum assumes.
    pub const REREADS: Self = Self { passes: 20.0, seconds_computing: 0.0 };

    /// The logs hold no times, so this is a guess at each of PyTorch's kernels.
    pub fn guess_from_name(name: &str) -> Self {
        let is_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let passes = if is_any(&["x8_64x"]) {
            // A matrix times a vector, by its tile's shape.
            1.1
        } else if is_any(&["gemm", "nvjet", "cutlass", "sdpa", "conv", "flash"]) {
            12.0
        } else if is_any(&["bn_", "SoftMax"]) {
            2.5
        } else if is_any(&["gather", "indexSelect"]) {
            0.02
        } else {
            1.1
        };
        Self { passes, seconds_computing: 0.0 }
    }
}

#[derive(Clone, Copy, Default, Debug)]
pub struct Tally {
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// What kernels used where it lay, counted once a launch.
    pub bytes_used_in_ram: u64,
    pub moves_without_copy: u64,
    pub stops: u64,
    pub seconds_lost: f64,
}

/// Whether the GPU can be brought to a stop. It cannot while a kernel waits for a later one, for instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopping {
    Possible,
    Impossible,
}

pub struct Machine {
    pub pager: Pager,
    pub chunk_bytes: u64,
    pub gpu_frames: u64,
    pub stopping: Stopping,
    /// What came before the first step, and then each step.
    pub steps: Vec<Tally>,
    pub peak_ram_frames: u64,
    pub arrays: BTreeMap<u64, u64>,
    places: BTreeMap<Chunk, Place>,
    frames_on_gpu: u64,
    frames_in_ram: u64,
}

impl Machine {
    pub fn new(chunk_bytes: u64, gpu_bytes: u64) -> Self {
        let gpu_frames = gpu_bytes / chunk_bytes;
        Self {
            pager: Pager::new(hardware(chunk_bytes), gpu_frames),
            chunk_bytes,
            gpu_frames,
            stopping: Stopping::Possible,
            steps: vec![Tally::default()],
            peak_ram_frames: 0,
            arrays: BTreeMap::new(),
            places: BTreeMap::new(),
            frames_on_gpu: 0,
            frames_in_ram: 0,
        }
    }

    pub fn last_step(&self) -> Tally {
        *self.steps.last().unwrap()
    }

    pub fn place(&self, chunk: Chunk) -> Place {
        self.places.get(&chunk).copied().unwrap_or(Place::Nowhere)
    }

    pub fn frames_on_gpu(&self) -> u64 {
        self.frames_on_gpu
    }

    pub fn replay(mut self, log: &Log, behaviour: impl Fn(&str) -> Behaviour) -> Self {
        let behaviours: Vec<Behaviour> = log.kernel_names.iter().map(|name| behaviour(name)).collect();
        for event in &log.events {
            self.apply(event, &behaviours);
        }
        self
    }

    pub fn apply(&mut self, event: &Event, behaviours: &[Behaviour]) {
        match event {
            Event::Made(addresses) if self.stopping == Stopping::Possible => self.make(addresses, Claim::AnyFrame),
            Event::Made(addresses) | Event::Allocated(addresses) => self.make(addresses, Claim::UnusedFrames),
            Event::Freed(start) => {
                self.arrays.remove(start);
                self.pager.array_freed(*start);
            }
            Event::Launch { kernel, pointers, reach } => self.launch(*kernel, pointers, *reach, behaviours[*kernel]),
            Event::StepBegins => self.steps.push(Tally::default()),
        }
    }

    fn make(&mut self, addresses: &Range<u64>, claim: Claim) {
        self.pager.array_made(addresses.clone());
        let moves = self.pager.frames_for(addresses, claim);
        // The new array is entered afterwards, since it has no contents that a move could lose.
        self.carry_out(&moves);
        self.arrays.insert(addresses.start, addresses.end);
        for chunk in covering(addresses, self.chunk_bytes) {
            assert_ne!(self.place(chunk), Place::Nowhere, "chunk {chunk} of a new array has no frame");
        }
    }

    fn launch(&mut self, kernel: usize, pointers: &[u64], reach: Option<u64>, behaviour: Behaviour) {
        let mut advice = self.pager.launch(&Launch { kernel: Kernel(kernel), pointers });
        if self.stopping == Stopping::Possible {
            self.carry_out(&advice.moves);
        } else if !advice.moves.is_empty() {
            advice.trial = None;
        }

        let mut ranges: Vec<Range<u64>> = pointers.iter().map(|&one| reached(&self.arrays, one, reach)).collect();
        ranges.sort_by_key(|addresses| (addresses.end, addresses.start));
        ranges.dedup_by_key(|addresses| addresses.end);
        let bytes: u64 = ranges.iter().map(|addresses| addresses.end - addresses.start).sum();
        let bytes_in_ram = self.bytes_in_ram(&ranges);
        let seconds_lost = bytes_in_ram as f64 * behaviour.passes / LINK_BYTES_PER_SECOND;
        let seconds_on_gpu = behaviour.seconds_computing + bytes as f64 * behaviour.passes / GPU_BYTES_PER_SECOND;
        let tally = self.steps.last_mut().unwrap();
        tally.bytes_used_in_ram += bytes_in_ram;
        tally.seconds_lost += seconds_lost;
        if let Some(trial) = advice.trial {
            self.pager.timed(trial, Duration::from_secs_f64(seconds_on_gpu + seconds_lost));
        }
    }

    fn bytes_in_ram(&self, ranges: &[Range<u64>]) -> u64 {
        let mut bytes = 0;
        for addresses in ranges {
            for chunk in covering(addresses, self.chunk_bytes).filter(|&chunk| self.place(chunk) == Place::Ram) {
                bytes +=
                    addresses.end.min((chunk + 1) * self.chunk_bytes) - addresses.start.max(chunk * self.chunk_bytes);
            }
        }
        bytes
    }

    pub fn carry_out(&mut self, moves: &[Move]) {
        let mut remapping = 0.0;
        let mut bytes_in = 0;
        let mut bytes_out = 0;
        for one in moves {
            self.check_and_move(one);
            remapping += self.remapping_seconds(one);
            match (one.contents, one.to) {
                (Contents::Copied, Place::Gpu) => bytes_in += self.chunk_bytes,
                (Contents::Copied, _) => bytes_out += self.chunk_bytes,
                (Contents::Dropped, _) => {}
            }
        }
        self.pager.moved(moves);

        // Copies to RAM hold up the remapping. Those to the GPU go on beside both.
        let copying_in = bytes_in as f64 / LINK_BYTES_PER_SECOND;
        let copying_out = bytes_out as f64 / LINK_BYTES_PER_SECOND;
        let tally = self.steps.last_mut().unwrap();
        tally.seconds_lost += copying_in.max(copying_out + remapping);
        tally.moves_without_copy += moves.iter().filter(|one| one.contents == Contents::Dropped).count() as u64;
        tally.bytes_in += bytes_in;
        tally.bytes_out += bytes_out;
        tally.stops += u64::from(moves.iter().any(Move::needs_stop));
    }

    fn check_and_move(&mut self, one: &Move) {
        assert_eq!(self.place(one.chunk), one.from, "{one:?}");
        assert_ne!(one.from, one.to, "{one:?}");
        assert!(self.stopping == Stopping::Possible || !one.needs_stop(), "{one:?} while the GPU runs");
        match one.contents {
            Contents::Dropped => assert!(!self.holds_data(one.chunk), "{one:?} loses data"),
            Contents::Copied => assert!(self.holds_data(one.chunk), "{one:?} copies nothing"),
        }

        self.places.insert(one.chunk, one.to);
        self.frames_on_gpu = self.frames_on_gpu + u64::from(one.to == Place::Gpu) - u64::from(one.from == Place::Gpu);
        self.frames_in_ram = self.frames_in_ram + u64::from(one.to == Place::Ram) - u64::from(one.from == Place::Ram);
        assert!(one.to != Place::Gpu || self.frames_on_gpu <= self.gpu_frames, "{one:?} overfills the GPU");
        self.peak_ram_frames = self.peak_ram_frames.max(self.frames_in_ram);
    }

    fn holds_data(&self, chunk: Chunk) -> bool {
        let last_array = self.arrays.range(..(chunk + 1) * self.chunk_bytes).next_back();
        last_array.is_some_and(|(_, &end)| end > chunk * self.chunk_bytes)
    }

    fn remapping_seconds(&self, one: &Move) -> f64 {
        if one.to == Place::Ram && one.contents == Contents::Copied {
            return AFTER_COPY_OUT_SECONDS;
        }
        // A chunk with no frame of its own is mapped to a shared one on the GPU.
        let bytes = self.chunk_bytes as f64;
        let unmap = if one.from == Place::Ram { UNMAP_RAM_SECONDS } else { UNMAP_GPU_SECONDS };
        let map = if one.to == Place::Ram { MAP_RAM_SECONDS_PER_BYTE * bytes } else { MAP_GPU_SECONDS };
        unmap + map
    }
}
