//! The tensors inside PyTorch's cache, as its allocator reports them.

use rustc_hash::FxHashMap;
use vramscope_shm::{AccountId, Counter, Need};

use super::{Charge, Recorder, Space};
use crate::arch::Registers;
use crate::stack::Depth;
use crate::sys;

pub struct TensorEvent {
    pub gpu: u8,
    pub address: u64,
    /// Negative for a free.
    pub bytes: i64,
    /// PyTorch's own totals after the event.
    pub live_bytes: u64,
    pub cache_bytes: u64,
}

impl Recorder {
    #[inline]
    pub fn note_tensor(&mut self, from: Registers, event: &TensorEvent) {
        let (tensors, device) = (AccountId::Tensors(event.gpu), AccountId::Device(event.gpu));
        let is_new = event.bytes > 0;
        let gone = if is_new {
            let (site, _) = self.site(from, Depth::PythonIfAny, "", 0, tensors, Counter::Requested);
            self.book.charge(site, event.bytes);
            self.tensors.put(event.address, Charge { site, bytes: event.bytes as u64 })
        } else {
            self.tensors.remove(&event.address)
        };
        if let Some(gone) = gone {
            self.book.charge(gone.site, -(gone.bytes as i64));
        }
        self.book.ledger(tensors).set(Counter::Requested, event.live_bytes);
        self.book.ledger(device).set(Counter::Tensors, event.live_bytes);
        self.book.ledger(device).set(Counter::TensorCache, event.cache_bytes);
        if is_new {
            self.mark(tensors);
            self.mark(device);
            self.note_success(Need::Allocation, event.bytes as u64);
            self.spilled.end_retry();
        }
    }

    /// PyTorch has emptied its cache, tried again, and given up on a tensor.
    pub fn note_tensor_failure(&mut self, event: &TensorEvent) {
        self.spilled.end_retry();
        let Some(failure) = self.book.last_failure().filter(|_| self.failing_thread == Some(sys::thread_id())) else {
            return;
        };
        failure.tensor_bytes.set(event.bytes as u64);
        failure.tensor_cache_bytes.set(event.cache_bytes);
        self.book.ledger(AccountId::Device(event.gpu)).set(Counter::TensorCache, event.cache_bytes);
        for ([site, bytes], pin) in failure.cache_pins.iter().zip(self.cache_pins(event.gpu)) {
            site.set(pin.site.0.into());
            bytes.set(pin.bytes);
        }
    }

    /// Shares the idle part of each cache block among the tensors that keep it from being freed. Largest first.
    fn cache_pins(&self, gpu: u8) -> Vec<Charge> {
        let mut tensors = Vec::new();
        if tensors.try_reserve(self.tensors.len()).is_ok() {
            tensors.extend(self.tensors.iter().map(|(&address, &charge)| (address, charge)));
        }
        tensors.sort_unstable_by_key(|&(address, _)| address);
        let mut pinned = FxHashMap::default();
        for (start, len) in self.live_allocations(AccountId::Device(gpu), Space::Device) {
            let before = |limit: u64| tensors.partition_point(|&(address, _)| address < limit);
            let inside = &tensors[before(start)..before(start + len)];
            let idle = len.saturating_sub(inside.iter().map(|(_, tensor)| tensor.bytes).sum());
            for (_, tensor) in inside {
                *pinned.entry(tensor.site).or_insert(0) += idle / inside.len() as u64;
            }
        }
        let mut pins: Vec<Charge> = pinned.into_iter().map(|(site, bytes)| Charge { site, bytes }).collect();
        pins.sort_unstable_by_key(|pin| std::cmp::Reverse(pin.bytes));
        pins
    }
}
