//! The backings that exist. This is kept under the hook's lock, so it never calls the driver.

use std::collections::{BTreeMap, BTreeSet};

use super::backing::{Backing, Fence};
use super::{Placed, policy};
use crate::sys;

/// What `cuMemAlloc` guarantees, and more.
const ALIGNMENT: u64 = 512;

#[derive(Default)]
pub struct Inventory {
    in_use: BTreeMap<u64, Backing>,
    /// Freed, and kept for reuse or until the GPU has finished with them. Oldest first.
    pub idle: Vec<Backing>,
    pointers: BTreeSet<u64>,
    /// The backing that small allocations are being added to.
    shared: Option<u64>,
    in_use_bytes: u64,
    pub peak_in_use_bytes: u64,
    /// RAM that is being taken, and is not yet entered.
    pub claimed_ram: u64,
    pub captures: u32,
    /// Threads that were refused once, so that their allocator would empty its cache.
    retrying: Vec<usize>,
    pub is_supported: Option<bool>,
}

impl Inventory {
    pub fn contains(&self, address: u64) -> bool {
        self.in_use.range(..=address).next_back().is_some_and(|(_, backing)| address < backing.address + backing.len)
    }

    /// The context of the allocation that starts at `address`, if it is one of ours.
    pub fn context_of(&self, address: u64) -> Option<Option<usize>> {
        self.pointers.contains(&address).then(|| self.in_use.range(..=address).next_back()?.1.context)
    }

    /// Puts the first allocation into a new or idle backing.
    pub fn occupy(&mut self, mut backing: Backing, bytes: u64) -> Placed {
        let placed = Placed { address: backing.address, device_bytes: backing.device_len.min(bytes) };
        (backing.users, backing.used_len) = (1, bytes);
        if bytes <= policy::LARGEST_SHARED {
            self.shared = Some(backing.address);
        }
        self.in_use_bytes += backing.len;
        self.peak_in_use_bytes = self.peak_in_use_bytes.max(self.in_use_bytes);
        self.pointers.insert(backing.address);
        self.in_use.insert(backing.address, backing);
        placed
    }

    /// Adds a small allocation to the shared backing, if there is room.
    pub fn share(&mut self, gpu: u8, context: Option<usize>, bytes: u64) -> Option<Placed> {
        let backing = self.in_use.get_mut(&self.shared?)?;
        let start = backing.used_len.next_multiple_of(ALIGNMENT);
        let suits =
            (backing.gpu, backing.context) == (gpu, context) && backing.fences.is_empty() && !backing.awaits_context;
        (suits && bytes <= policy::LARGEST_SHARED && start + bytes <= backing.len).then(|| {
            (backing.users, backing.used_len) = (backing.users + 1, start + bytes);
            self.pointers.insert(backing.address + start);
            Placed { address: backing.address + start, device_bytes: 0 }
        })
    }

    /// Takes an allocation out of its backing, and returns the backing if that leaves it empty.
    pub fn vacate(&mut self, address: u64, fence: Option<Fence>, awaits_context: bool) -> Option<Backing> {
        self.pointers.take(&address)?;
        let (&start, backing) = self.in_use.range_mut(..=address).next_back()?;
        backing.fences.extend(fence);
        backing.awaits_context |= awaits_context;
        backing.users -= 1;
        (backing.users == 0).then(|| self.remove(start))?
    }

    fn remove(&mut self, start: u64) -> Option<Backing> {
        self.shared.take_if(|shared| *shared == start);
        self.in_use.remove(&start).inspect(|backing| self.in_use_bytes -= backing.len)
    }

    /// Returns the backings that a context takes along. Its events are gone, and its work is done.
    pub fn end_context(&mut self, context: usize) -> Vec<Backing> {
        for backing in self.in_use.values_mut().chain(&mut self.idle) {
            backing.fences.retain(|fence| fence.context != Some(context));
            backing.awaits_context &= backing.context != Some(context);
        }
        let owned = self.in_use.values().filter(|backing| backing.context == Some(context));
        let starts: Vec<u64> = owned.map(|backing| backing.address).collect();
        let mut ended: Vec<Backing> = starts.into_iter().filter_map(|start| self.remove(start)).collect();
        ended.extend(self.idle.extract_if(.., |backing| {
            backing.context == Some(context) || backing.fences.is_empty() && !backing.awaits_context
        }));
        self.pointers = self.pointers.iter().copied().filter(|&pointer| self.contains(pointer)).collect();
        ended
    }

    /// False if this thread has been refused since its allocator last reported.
    pub fn begin_retry(&mut self) -> bool {
        let is_first = !self.retrying.contains(&sys::thread_id());
        self.retrying.extend(is_first.then(sys::thread_id));
        is_first
    }

    #[inline]
    pub fn end_retry(&mut self) {
        self.retrying.retain(|&thread| thread != sys::thread_id());
    }
}
