//! The live arrays, and the part of one that a pointer stands for.
//!
//! A kernel's parameters say where its data starts, but not where it ends. Mostly that is the end of the array. But
//! some programs take one huge array and hand a kernel one slab of it after another. So once a kernel has been given a
//! later place in the same array, the earlier part is taken to end there.

use std::collections::BTreeMap;
use std::ops::Range;

use arrayvec::ArrayVec;
use slab::Slab;
use vramscope_model::work::Kernel;

use crate::history::{RegionId, Time, UseId};

/// More kernels than this on one region are not told apart.
const MOST_KERNELS: usize = 8;

/// A part of an array that is forecast on its own. Most arrays have one.
pub struct Region {
    pub id: RegionId,
    pub addresses: Range<u64>,
    pub made_at: Time,
    pub last_use: Option<UseId>,
    /// The earlier use that the last one repeated.
    pub last_echo: Option<UseId>,
    /// The number of whole chunks between the array's start and its own.
    offset_in_chunks: u64,
    /// The kernels that have been given a pointer to its start, the latest last.
    kernels: ArrayVec<Kernel, MOST_KERNELS>,
}

struct Array {
    end: u64,
    /// Indices into `Arrays::regions`, in the order of their addresses.
    regions: Vec<usize>,
}

/// How to find a region again, for as long as its array is live.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegionKey {
    pub id: RegionId,
    index: usize,
}

pub struct Arrays {
    chunk_bytes: u64,
    by_start: BTreeMap<u64, Array>,
    /// They are kept apart from their arrays, so that a launch searches `by_start` only once for each pointer.
    regions: Slab<Region>,
    next_id: RegionId,
}

impl Arrays {
    pub fn new(chunk_bytes: u64) -> Self {
        Self { chunk_bytes, by_start: BTreeMap::new(), regions: Slab::new(), next_id: 0 }
    }

    /// Regions are numbered in the order that they were made, so those below this number exist already.
    pub fn next_id(&self) -> RegionId {
        self.next_id
    }

    /// No live array may have any of these addresses.
    pub fn add(&mut self, addresses: Range<u64>, now: Time) {
        let whole = self.regions.insert(Region::new(self.next_id, addresses.clone(), 0, now));
        self.next_id += 1;
        self.by_start.insert(addresses.start, Array { end: addresses.end, regions: vec![whole] });
    }

    /// Returns the array's addresses, and gives the last use of each of its regions to `end_use`.
    pub fn remove(&mut self, start: u64, mut end_use: impl FnMut(UseId)) -> Option<Range<u64>> {
        let array = self.by_start.remove(&start)?;
        for index in array.regions {
            if let Some(last_use) = self.regions.remove(index).last_use {
                end_use(last_use);
            }
        }
        Some(start..array.end)
    }

    pub fn around(&self, address: u64) -> Option<Range<u64>> {
        let (&start, array) = self.by_start.range(..=address).next_back()?;
        (address < array.end).then_some(start..array.end)
    }

    fn overlapping<'a>(&'a self, addresses: &Range<u64>) -> impl Iterator<Item = (u64, &'a Array)> + use<'a> {
        let first_address = addresses.start;
        let latest_first = self.by_start.range(..addresses.end).rev();
        latest_first.take_while(move |(_, array)| array.end > first_address).map(|(&start, array)| (start, array))
    }

    /// The start of an array that has some of these addresses.
    pub fn any_start_within(&self, addresses: &Range<u64>) -> Option<u64> {
        self.overlapping(addresses).next().map(|(start, _)| start)
    }

    /// In no particular order.
    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.regions.iter().map(|(_, region)| region)
    }

    pub fn regions_within(&self, addresses: Range<u64>) -> impl Iterator<Item = &Region> {
        let indices = self.overlapping(&addresses).flat_map(|(_, array)| &array.regions);
        let regions = indices.map(|&index| &self.regions[index]);
        regions.filter(move |region| region.addresses.start < addresses.end && addresses.start < region.addresses.end)
    }

    pub fn region(&self, key: RegionKey) -> &Region {
        &self.regions[key.index]
    }

    pub fn region_mut(&mut self, key: RegionKey) -> &mut Region {
        &mut self.regions[key.index]
    }

    /// The region that `kernel` is taken to use when it is given `pointer`. `None` if no live array is there.
    pub fn select(&mut self, kernel: Kernel, pointer: u64, now: Time) -> Option<RegionKey> {
        let (&array_start, array) = self.by_start.range_mut(..=pointer).next_back()?;
        if pointer >= array.end {
            return None;
        }
        let regions = &mut self.regions;
        let offset_in_chunks = (pointer - array_start) / self.chunk_bytes;
        let position = match array.regions.binary_search_by_key(&offset_in_chunks, |&at| regions[at].offset_in_chunks) {
            Ok(position) => position,
            Err(position) => {
                let new = Region::new(self.next_id, pointer..array.end, offset_in_chunks, now);
                self.next_id += 1;
                array.regions.insert(position, regions.insert(new));
                position
            }
        };
        let (earlier, index, later) =
            (&array.regions[..position], array.regions[position], &array.regions[position + 1..]);

        let end = match later.iter().find(|&&at| regions[at].kernels.contains(&kernel)) {
            Some(&next_slab) => regions[next_slab].addresses.start,
            None => array.end,
        };
        let region = &mut regions[index];
        region.addresses = region.addresses.start.min(pointer)..end;
        region.note_kernel(kernel);
        let key = RegionKey { id: region.id, index };

        // The slab before this one was taken to reach further than it did.
        if let Some(&previous) = earlier.iter().rfind(|&&at| regions[at].kernels.last() == Some(&kernel)) {
            let addresses = &mut regions[previous].addresses;
            addresses.end = addresses.end.min(pointer);
        }
        Some(key)
    }
}

impl Region {
    fn new(id: RegionId, addresses: Range<u64>, offset_in_chunks: u64, now: Time) -> Self {
        Self {
            id,
            addresses,
            made_at: now,
            last_use: None,
            last_echo: None,
            offset_in_chunks,
            kernels: ArrayVec::new(),
        }
    }

    pub fn len(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    fn note_kernel(&mut self, kernel: Kernel) {
        self.kernels.retain(|known| *known != kernel);
        if self.kernels.is_full() {
            self.kernels.remove(0);
        }
        self.kernels.push(kernel);
    }
}
