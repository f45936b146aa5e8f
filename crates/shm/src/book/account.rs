//! Bytes by counter, for one kind of memory.

use super::Book;
use crate::gauge::Gauge;
use crate::{MAX_GPUS, Moment, Word};

/// Each account has a peak of its own. The numbers are the job's GPU indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccountId {
    Device(u8),
    Tensors(u8),
    Spilled(u8),
    Pinned,
    Managed,
}

impl AccountId {
    pub(super) const COUNT: usize = 2 + 3 * MAX_GPUS;

    #[inline]
    pub(super) fn index(self) -> usize {
        match self {
            Self::Pinned => 0,
            Self::Managed => 1,
            Self::Device(gpu) => 2 + 3 * gpu as usize,
            Self::Tensors(gpu) => 3 + 3 * gpu as usize,
            Self::Spilled(gpu) => 4 + 3 * gpu as usize,
        }
    }

    #[inline]
    pub(super) fn from_index(index: usize) -> Self {
        match index.min(Self::COUNT - 1) {
            0 => Self::Pinned,
            1 => Self::Managed,
            index => [Self::Device, Self::Tensors, Self::Spilled][(index - 2) % 3](((index - 2) / 3) as u8),
        }
    }
}

/// Only a device account uses more than `Requested`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    AllocationBlocks,
    PoolBlocks,
    StackBlocks,
    HeapBlocks,
    CodeBlocks,
    ContextBlocks,
    UnknownBlocks,
    Requested,
    PoolRequested,
    Tensors,
    TensorCache,
}

impl Counter {
    pub const ALL: [Self; 11] = [
        Self::AllocationBlocks,
        Self::PoolBlocks,
        Self::StackBlocks,
        Self::HeapBlocks,
        Self::CodeBlocks,
        Self::ContextBlocks,
        Self::UnknownBlocks,
        Self::Requested,
        Self::PoolRequested,
        Self::Tensors,
        Self::TensorCache,
    ];
}

/// A value for each [`Counter`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading(pub [u64; Counter::ALL.len()]);

impl Reading {
    #[inline]
    pub fn get(&self, counter: Counter) -> u64 {
        self.0[counter as usize]
    }

    #[inline]
    fn requested(&self) -> u64 {
        self.get(Counter::Requested) + self.get(Counter::PoolRequested)
    }

    /// The driver's blocks or, where those cannot be seen, what was asked for.
    #[inline]
    pub fn total(&self) -> u64 {
        match self.0[..Counter::Requested as usize].iter().sum() {
            0 => self.requested(),
            blocks => blocks,
        }
    }
}

#[repr(C)]
pub struct Account {
    pub(super) peak_epoch: Word,
    pub(super) interval_epoch: Word,
    peak_rank: [Word; 3],
    /// The highest total since the collector last took it.
    pub interval_bytes: Word,
    pub peak_ms: Word,
    pub allocation_count: Word,
    pub import_count: Word,
    pub has_had_context: Word,
    pub largest_stack_block: Word,
    pub grab_free_bytes: Word,
    pub grab_taken_bytes: Word,
    gauges: [Gauge; Counter::ALL.len()],
}

/// An account within its book.
#[derive(Clone, Copy)]
pub struct Ledger<'a> {
    pub(super) book: &'a Book,
    pub account: &'a Account,
}

impl Ledger<'_> {
    #[inline]
    pub fn add(self, counter: Counter, amount: i64) {
        self.account.gauges[counter as usize].add(self.book.epochs(self.account), amount);
    }

    #[inline]
    pub fn set(self, counter: Counter, bytes: u64) {
        self.add(counter, bytes.wrapping_sub(self.live(counter)) as i64);
    }

    #[inline]
    pub fn live(self, counter: Counter) -> u64 {
        self.account.gauges[counter as usize].live()
    }

    #[inline]
    pub fn now(self) -> Reading {
        Reading(self.account.gauges.each_ref().map(Gauge::live))
    }

    /// Call this once a rise is fully entered. Of the instants with the highest total, the peak is the one at which
    /// most was in use, since a pool or a cache grows before it is filled.
    #[inline]
    pub fn mark_if_highest(self, now_ms: impl FnOnce() -> u64) {
        let (account, now) = (self.account, self.now());
        let rank = [now.total(), now.requested(), now.get(Counter::Tensors)];
        if rank[0] > account.interval_bytes.get() {
            account.interval_epoch.count();
            account.interval_bytes.set(rank[0]);
        }
        if rank > account.peak_rank.each_ref().map(Word::get) {
            account.peak_epoch.count();
            account.peak_ms.set(now_ms());
            account.peak_rank.iter().zip(rank).for_each(|(word, value)| word.set(value));
        }
    }

    pub fn has_peak(self) -> bool {
        self.account.peak_epoch.is_set()
    }

    /// Runs `read` until no moment was marked during it, or a few times if the writer keeps marking.
    pub fn steadily<T>(self, moment: Moment, mut read: impl FnMut() -> T) -> T {
        let epoch = || self.book.epochs(self.account).get(moment as usize).copied();
        for _ in 0..4 {
            let (before, value) = (epoch(), read());
            if epoch() == before {
                return value;
            }
        }
        read()
    }

    pub fn at(self, moment: Moment) -> Reading {
        self.steadily(moment, || {
            let epochs = self.book.epochs(self.account);
            Reading(self.account.gauges.each_ref().map(|gauge| gauge.at(epochs, moment)))
        })
    }
}
