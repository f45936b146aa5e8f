//! All that is learned of a program from its arrays and launches.

use std::ops::Range;

use vramscope_model::work::Kernel;

use crate::arrays::{Arrays, RegionKey};
use crate::backlog::{Backlog, Event};
use crate::births::Births;
use crate::chunks::Chunks;
use crate::echo::{self, Echoes, Operand};
use crate::forecast::Forecaster;
use crate::history::{History, Sequel, Time};
use crate::kernels::{ClassId, Kernels};
use crate::launch::Launch;

/// Until [`Self::catch_up`], it knows only which arrays are live.
pub struct Knowledge {
    pub arrays: Arrays,
    pub kernels: Kernels,
    history: History,
    births: Births,
    echoes: Echoes,
    backlog: Option<Backlog>,
}

/// A launch that has been entered, and that names some live data.
pub struct KnownLaunch {
    pub class: ClassId,
    pub regions: Vec<RegionKey>,
    pub named_bytes: u64,
}

impl Knowledge {
    pub fn new(chunk_bytes: u64, link_bytes_per_second: f64) -> Self {
        Self {
            arrays: Arrays::new(chunk_bytes),
            kernels: Kernels::new(link_bytes_per_second),
            history: History::default(),
            births: Births::default(),
            echoes: Echoes::default(),
            backlog: Some(Backlog::default()),
        }
    }

    pub fn now(&self) -> Time {
        self.history.now()
    }

    pub fn regularity(&self) -> f64 {
        self.echoes.regularity()
    }

    pub fn forecaster(&self) -> Forecaster<'_> {
        debug_assert!(self.backlog.is_none(), "it has not caught up");
        let Self { history, births, kernels, .. } = self;
        Forecaster { history, births, kernels, expected_echo: self.echoes.expected() }
    }

    /// No live array may have any of these addresses.
    pub fn array_made(&mut self, chunks: &Chunks, addresses: Range<u64>) {
        let now = self.now();
        match &mut self.backlog {
            Some(backlog) => backlog.add(Event::Made(addresses.clone())),
            None => chunks.covering(&addresses).for_each(|chunk| self.births.add(chunk, now)),
        }
        self.arrays.add(addresses, now);
    }

    /// Returns the array's addresses, if there was one.
    pub fn array_freed(&mut self, chunks: &mut Chunks, start: u64) -> Option<Range<u64>> {
        let now = self.now();
        let addresses = self.arrays.remove(start, |last_use| self.history.set_sequel(last_use, Sequel::Freed(now)))?;
        match &mut self.backlog {
            Some(backlog) => backlog.add(Event::Freed(start)),
            None => chunks.change_within(&addresses, |state| state.emptied_at = now),
        }
        Some(addresses)
    }

    /// `None` if it names no live data, or is only listed for later.
    pub fn launch(&mut self, launch: &Launch) -> Option<KnownLaunch> {
        if let Some(backlog) = &mut self.backlog {
            backlog.add_launch(launch);
            return None;
        }
        let regions = self.select_regions(launch);
        if regions.is_empty() {
            return None;
        }
        let named_bytes = regions.iter().map(|&key| self.arrays.region(key).len()).sum();
        let class = self.kernels.class(launch.kernel, named_bytes);
        self.record(launch.kernel, class, &regions);
        Some(KnownLaunch { class, regions, named_bytes })
    }

    /// Learns from the events that were only listed, and from now on from each as it comes.
    pub fn catch_up(&mut self, chunks: &mut Chunks) {
        let Some(backlog) = self.backlog.take() else { return };
        let live = std::mem::replace(&mut self.arrays, Arrays::new(chunks.bytes));
        for event in backlog.events {
            match event {
                Event::Made(addresses) => self.array_made(chunks, addresses),
                Event::Freed(start) => _ = self.array_freed(chunks, start),
                Event::Launch { kernel, pointers } => {
                    self.launch(&Launch { kernel, pointers: &backlog.pointers[pointers] });
                }
            }
        }
        // A list that was full has missed the arrays that came and went afterwards.
        for gone in self.arrays.missing_from(&live) {
            self.array_freed(chunks, gone.start);
        }
        for new in live.missing_from(&self.arrays) {
            self.array_made(chunks, new);
        }
    }

    /// The oldest first.
    fn select_regions(&mut self, launch: &Launch) -> Vec<RegionKey> {
        let now = self.now();
        let mut regions = Vec::with_capacity(launch.pointers.len());
        for &pointer in launch.pointers {
            regions.extend(self.arrays.select(launch.kernel, pointer, now));
        }
        regions.sort_unstable();
        regions.dedup();
        regions
    }

    fn record(&mut self, kernel: Kernel, class: ClassId, regions: &[RegionKey]) {
        let to_operand = |&key: &RegionKey| Operand { region: key.id, last_use: self.arrays.region(key).last_use };
        let operands: Vec<Operand> = regions.iter().map(to_operand).collect();
        let echo = self.echoes.follow(&self.history, kernel, &operands);

        self.history.begin_launch(kernel, class, self.arrays.next_id());
        for (index, &key) in regions.iter().enumerate() {
            let region = self.arrays.region_mut(key);
            region.last_echo = echo.and_then(|echo| echo::counterpart(&self.history, echo, &operands, index));
            region.last_use = Some(self.history.add_use(key.id, region.last_use));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHUNK_BYTES: u64 = 1024;
    const LAYERS: u64 = 10;

    struct Program {
        knowledge: Knowledge,
        chunks: Chunks,
    }

    fn chunk(number: u64) -> Range<u64> {
        number * CHUNK_BYTES..(number + 1) * CHUNK_BYTES
    }

    impl Program {
        fn new() -> Self {
            Self { knowledge: Knowledge::new(CHUNK_BYTES, 1e9), chunks: Chunks::new(CHUNK_BYTES) }
        }

        fn catch_up(&mut self) {
            self.knowledge.catch_up(&mut self.chunks);
        }

        /// Each layer has its weights in a chunk of its own, and all use the same chunk for a temporary.
        fn train(&mut self, step_count: u64) {
            let Self { knowledge, chunks } = self;
            (0..LAYERS).for_each(|layer| knowledge.array_made(chunks, chunk(layer)));
            for layer in (0..step_count).flat_map(|_| 0..LAYERS) {
                knowledge.array_made(chunks, chunk(LAYERS));
                knowledge.launch(&Launch { kernel: Kernel(1), pointers: &[chunk(layer).start, chunk(LAYERS).start] });
                knowledge.array_freed(chunks, chunk(LAYERS).start);
            }
        }

        /// The chunk of each live array, and how many launches from now it is wanted.
        fn forecasts(&self) -> Vec<(u64, Time)> {
            let (forecaster, now) = (self.knowledge.forecaster(), self.knowledge.now());
            let regions = self.knowledge.arrays.regions();
            let mut forecasts = Vec::from_iter(
                regions.map(|region| (region.addresses.start / CHUNK_BYTES, forecaster.wanted_at(region) - now)),
            );
            forecasts.sort_unstable();
            forecasts
        }
    }

    #[test]
    fn learning_late_gives_the_same_forecasts_as_learning_at_once() {
        let (mut at_once, mut late) = (Program::new(), Program::new());
        at_once.catch_up();
        at_once.train(3);
        late.train(3);
        assert_eq!(late.knowledge.now(), 0);
        late.catch_up();
        assert_eq!(late.forecasts(), Vec::from_iter((0..LAYERS).map(|layer| (layer, layer))));
        assert_eq!(late.forecasts(), at_once.forecasts());
        assert_eq!(late.knowledge.forecaster().next_birth(LAYERS), at_once.knowledge.forecaster().next_birth(LAYERS));
    }

    #[test]
    fn a_list_that_filled_up_still_ends_with_the_live_arrays() {
        let step_count = 3000;
        let mut program = Program::new();
        program.train(step_count);
        program.knowledge.array_freed(&mut program.chunks, chunk(0).start);
        program.knowledge.array_freed(&mut program.chunks, chunk(1).start);
        let in_their_place = chunk(0).start..chunk(1).end;
        program.knowledge.array_made(&program.chunks, in_their_place.clone());
        program.catch_up();

        assert!((1..step_count * LAYERS).contains(&program.knowledge.now()));
        assert_eq!(program.knowledge.arrays.around(chunk(1).start), Some(in_their_place));
        let live = Vec::from_iter(program.forecasts().into_iter().map(|(chunk, _)| chunk));
        assert_eq!(live, [0, 2, 3, 4, 5, 6, 7, 8, 9]);
    }
}
