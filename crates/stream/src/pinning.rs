//! Chooses each array's route across the link, direct or staged, and owns all the memory that the pipeline pins.

use crate::CudaError;
use crate::array::HostArray;
use crate::driver::{self, DeviceBlock, Memory, Registration, Stream};
use crate::options::{Options, PAGE, Pageable};
use crate::staging::Lane;
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

const STAGING_BYTES: usize = 2 << 20;
const MOST_THREADS: usize = 16;
/// Bytes a second for registering memory and, in the end, unregistering it.
const REGISTER_RATE: f64 = 15e9;
/// The pinned limit where the size of RAM is unknown. It leaves room for staging.
const FALLBACK_LIMIT: usize = 256 << 20;

pub(crate) struct Pinning {
    pageable: Pageable,
    limit: usize,
    threads: usize,
    buffer_bytes: usize,
    pub lanes: Vec<Lane>,
    /// For each array, whether the link can reach it where it lies.
    pub direct: Vec<bool>,
    registered: Vec<Registration>,
    registered_bytes: usize,
    /// Arrays that cannot be registered.
    refused: BTreeSet<usize>,
    rent: Rent,
}

/// What staging costs beyond the link's own time. Renting until the rent paid equals the price of buying never costs
/// more than twice the best choice, however many passes follow.
#[derive(Default)]
struct Rent {
    link_seconds_per_byte: f64,
    seconds_per_byte: f64,
    paid_seconds: f64,
}

impl Rent {
    fn pay(&mut self, bytes: u64, copying: Duration) {
        let lost = (copying.as_secs_f64() - bytes as f64 * self.link_seconds_per_byte).max(0.0);
        self.paid_seconds += lost;
        self.seconds_per_byte = lost / bytes as f64;
    }

    fn exceeds_price(&self, bytes_to_stage: f64, bytes_to_register: usize) -> bool {
        let coming = self.seconds_per_byte * bytes_to_stage;
        coming > 0.0 && self.paid_seconds + coming >= bytes_to_register as f64 / REGISTER_RATE
    }
}

impl Pinning {
    pub fn new(options: &Options) -> Self {
        let limit = options.pinned_limit.or_else(|| Some(host::ram()? / 4)).unwrap_or(FALLBACK_LIMIT);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = options.copy_threads.unwrap_or((cores * 3).div_ceil(4).min(MOST_THREADS));
        let threads = threads.min(limit / (2 * PAGE));
        let buffer_bytes = options.staging_bytes.unwrap_or(STAGING_BYTES).min(limit / threads / (2 * PAGE) * PAGE);
        Self {
            pageable: options.pageable,
            limit,
            threads,
            buffer_bytes,
            lanes: Vec::new(),
            direct: Vec::new(),
            registered: Vec::new(),
            registered_bytes: 0,
            refused: BTreeSet::new(),
            rent: Rent::default(),
        }
    }

    fn lane_bytes(&self) -> usize {
        (2 * self.buffer_bytes).next_multiple_of(PAGE)
    }

    pub fn pinned_bytes(&self) -> usize {
        self.registered_bytes + self.lanes.len() * self.lane_bytes()
    }

    /// Asks the driver which arrays are pinned. The caller may have changed that since the last pass.
    pub fn survey(&mut self, arrays: &[HostArray]) -> Result<(), CudaError> {
        self.direct.clear();
        for (index, span) in arrays.iter().map(HostArray::span).enumerate() {
            if span.is_empty() {
                self.direct.push(true);
                continue;
            }
            let ends = [driver::memory_at(span.start)?, driver::memory_at(span.end - 1)?];
            if ends != [Memory::Pageable; 2] {
                self.refused.insert(index);
            }
            // One copy cannot span two pinned allocations.
            self.direct.push(matches!(ends[0], Memory::Pinned { .. }) && ends[0] == ends[1]);
        }
        Ok(())
    }

    /// Pins arrays in place if that is quicker than staging `traffic[array]` bytes of each, `passes` more times.
    pub fn register_if_it_pays(&mut self, arrays: &[HostArray], traffic: &[usize], passes: usize) {
        let mut room = self.limit - self.threads * self.lane_bytes() - self.registered_bytes;
        let mut chosen = Vec::new();
        for (index, array) in arrays.iter().enumerate() {
            let bytes = pages(array.span());
            if traffic[index] > 0 && !self.direct[index] && !self.refused.contains(&index) && bytes <= room {
                // A small array shares pages with its neighbours on the heap, and is quick to stage.
                if array.spec.bytes() >= self.buffer_bytes {
                    room -= bytes;
                    chosen.push(index);
                }
            }
        }
        let to_stage = chosen.iter().map(|&index| traffic[index] as f64).sum::<f64>() * passes as f64;
        let to_register = chosen.iter().map(|&index| arrays[index].spec.bytes()).sum();
        let pays = match self.pageable {
            Pageable::Auto => self.rent.exceeds_price(to_stage, to_register),
            Pageable::Stage => false,
            Pageable::Register => !chosen.is_empty(),
        };
        if !pays {
            return;
        }
        let anonymous = host::anonymous_memory();
        for index in chosen {
            let span = arrays[index].span();
            // Pinning a mapped file would pull all of it into RAM, and cut it off from the file if it is private.
            let is_anonymous = anonymous.gaps(&span).next().is_none();
            // SAFETY: arrays outlive the pipeline.
            match is_anonymous.then(|| unsafe { Registration::new(span.start, span.len()) }) {
                Some(Ok(registration)) => {
                    self.registered.push(registration);
                    self.registered_bytes += pages(span);
                    self.direct[index] = true;
                }
                Some(Err(_)) | None => drop(self.refused.insert(index)),
            }
        }
        self.rent.paid_seconds = 0.0;
    }

    /// Unpins the arrays that were registered unasked. Pinning changes how the caller's own copies of them behave.
    pub fn undo_own_choices(&mut self) {
        if self.pageable == Pageable::Auto {
            self.registered.clear();
            self.registered_bytes = 0;
            self.rent.paid_seconds = 0.0;
        }
    }

    /// Makes sure of the lanes that staging `bytes` can keep busy, and says how many those are.
    pub fn open_lanes(&mut self, bytes: usize, device: &DeviceBlock, stream: &Stream) -> Result<usize, CudaError> {
        let wanted = bytes.div_ceil(self.buffer_bytes).min(self.threads);
        while self.lanes.len() < wanted {
            let mut lane = Lane::new(self.buffer_bytes)?;
            if self.lanes.is_empty() {
                self.rent.link_seconds_per_byte = lane.time_link(device, stream)?;
            }
            self.lanes.push(lane);
        }
        Ok(wanted)
    }

    /// Takes note that `lanes` lanes have just staged `bytes`.
    pub fn account(&mut self, bytes: u64, lanes: usize) {
        let busy: Duration = self.lanes.iter_mut().map(|lane| std::mem::take(&mut lane.busy)).sum();
        if bytes > 0 {
            self.rent.pay(bytes, busy / lanes as u32);
        }
    }
}

/// The size of the pages that `span` touches.
fn pages(span: Range<usize>) -> usize {
    (span.end.div_ceil(PAGE) - span.start / PAGE) * PAGE
}

#[cfg(target_os = "linux")]
mod host {
    use procfs::process::{MMapPath, Process};
    use procfs::{Current, Meminfo};
    use rangemap::RangeSet;

    pub fn ram() -> Option<usize> {
        Meminfo::current().ok()?.mem_total.try_into().ok()
    }

    /// The addresses that are known to have no file behind them.
    pub fn anonymous_memory() -> RangeSet<usize> {
        let maps = Process::myself().and_then(|process| process.maps()).into_iter().flatten();
        let anonymous = maps.filter(|map| map.inode == 0 && !matches!(map.pathname, MMapPath::Path(_)));
        anonymous.map(|map| map.address.0 as usize..map.address.1 as usize).collect()
    }
}

/// Other systems stage all pageable arrays.
#[cfg(not(target_os = "linux"))]
mod host {
    pub fn ram() -> Option<usize> {
        None
    }

    pub fn anonymous_memory() -> rangemap::RangeSet<usize> {
        rangemap::RangeSet::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GB: u64 = 1_000_000_000;

    /// A link of 50 GB/s, after staging 10 GB in `milliseconds`.
    fn after_a_pass_of(milliseconds: u64) -> Rent {
        let mut rent = Rent { link_seconds_per_byte: 1.0 / 50e9, ..Rent::default() };
        rent.pay(10 * GB, Duration::from_millis(milliseconds));
        rent
    }

    #[test]
    fn staging_that_keeps_up_with_the_link_is_never_replaced() {
        assert!(!after_a_pass_of(190).exceeds_price(1e15, 1));
    }

    #[test]
    fn slow_staging_is_replaced_once_enough_passes_are_known_to_follow() {
        let rent = after_a_pass_of(300);
        assert!(!rent.exceeds_price(10e9, 15 * GB as usize));
        assert!(rent.exceeds_price(10.0 * 10e9, 15 * GB as usize));
    }

    #[test]
    fn slow_staging_is_replaced_once_it_has_cost_as_much_as_registering() {
        let mut rent = after_a_pass_of(500);
        let passes = (1..100).find(|_| {
            let pays = rent.exceeds_price(10e9, 15 * GB as usize);
            rent.pay(10 * GB, Duration::from_millis(500));
            pays
        });
        assert_eq!(passes, Some(3));
    }
}
