//! All that is learned of a program from its arrays and launches.

use std::ops::Range;

use vramscope_model::work::Kernel;

use crate::arrays::{Arrays, RegionKey};
use crate::births::Births;
use crate::chunks::Chunks;
use crate::echo::{self, Echoes, Operand};
use crate::forecast::Forecaster;
use crate::history::{History, Sequel, Time};
use crate::kernels::{ClassId, Kernels};
use crate::launch::Launch;

pub struct Knowledge {
    pub arrays: Arrays,
    pub kernels: Kernels,
    history: History,
    births: Births,
    echoes: Echoes,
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
        }
    }

    pub fn now(&self) -> Time {
        self.history.now()
    }

    pub fn regularity(&self) -> f64 {
        self.echoes.regularity()
    }

    pub fn forecaster(&self) -> Forecaster<'_> {
        let Self { history, births, kernels, .. } = self;
        Forecaster { history, births, kernels, expected_echo: self.echoes.expected() }
    }

    /// No live array may have any of these addresses.
    pub fn array_made(&mut self, chunks: &Chunks, addresses: Range<u64>) {
        let now = self.now();
        for chunk in chunks.covering(&addresses) {
            self.births.add(chunk, now);
        }
        self.arrays.add(addresses, now);
    }

    /// Returns the array's addresses, if there was one.
    pub fn array_freed(&mut self, start: u64) -> Option<Range<u64>> {
        let now = self.now();
        self.arrays.remove(start, |last_use| self.history.set_sequel(last_use, Sequel::Freed(now)))
    }

    /// `None` if it names no live data.
    pub fn launch(&mut self, launch: &Launch) -> Option<KnownLaunch> {
        let regions = self.select_regions(launch);
        if regions.is_empty() {
            return None;
        }
        let named_bytes = regions.iter().map(|&key| self.arrays.region(key).len()).sum();
        let class = self.kernels.class(launch.kernel, named_bytes);
        self.record(launch.kernel, class, &regions);
        Some(KnownLaunch { class, regions, named_bytes })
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
