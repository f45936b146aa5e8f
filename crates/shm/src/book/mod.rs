//! One process's ledgers and holders. The hook is the only writer, and writes under its own lock.

mod account;
mod sites;

pub use account::*;
pub use sites::*;

use crate::gauge::Epochs;
use crate::{Text, Word};

#[repr(C)]
pub struct Book {
    /// The hook has seen CUDA at work, and not just NVML.
    pub saw_cuda: Word,
    pub unknown_python: Text<8>,
    pub lost_stacks: Word,
    pub spill_is_unsupported: Word,
    pub refused_exports: Word,
    /// Also the epoch of [`Moment::Failure`](crate::Moment::Failure).
    pub failure_count: Word,
    pub failures: [Failure; 2],
    pub maps_count: Word,
    accounts: [Account; AccountId::COUNT],
    /// `/proc/self/maps` when the address space was largest, by the parity of `maps_count`.
    pub maps: [Text<{ 128 << 10 }>; 2],
    pub sites: Sites,
}

/// What a failed call needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Other,
    Start,
    Context,
    Allocation,
    KernelStacks,
    Pinned,
    Managed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refuser {
    Driver,
    AddressSpace,
    Limit,
    RamGuard,
}

/// A call that failed for lack of memory. The last is at the parity of `failure_count`, so it is never half written.
#[repr(C)]
pub struct Failure {
    pub at_ms: Word,
    pub call: Text<6>,
    pub site: Word,
    pub need: Word,
    pub refuser: Word,
    /// This and `free_bytes` hold one more than their value, as zero is a valid one.
    pub gpu: Word,
    pub free_bytes: Word,
    pub requested_bytes: Word,
    pub tensor_bytes: Word,
    /// PyTorch empties its cache before it gives up, and reports the new size only then.
    pub tensor_cache_bytes: Word,
    pub job_bytes: Word,
    pub virtual_bytes: Word,
    pub recovered: Word,
    /// Pairs of a site and the idle cache that its tensors pin.
    pub cache_pins: [[Word; 2]; 16],
}

impl Book {
    pub fn last_failure(&self) -> Option<&Failure> {
        self.failure_count.known().map(|count| &self.failures[count as usize % 2])
    }

    #[inline]
    pub fn ledger(&self, id: AccountId) -> Ledger<'_> {
        Ledger { book: self, account: &self.accounts[id.index()] }
    }

    #[inline]
    fn epochs(&self, account: &Account) -> Epochs {
        [account.peak_epoch.get(), account.interval_epoch.get(), self.failure_count.get()]
    }

    /// Forgets what is held, but not the peaks: `exec` frees everything.
    pub fn release_all(&self) {
        for ledger in (0..AccountId::COUNT).map(|index| self.ledger(AccountId::from_index(index))) {
            for counter in Counter::ALL.into_iter().filter(|&counter| ledger.live(counter) > 0) {
                ledger.set(counter, 0);
            }
        }
        for site in self.sites.ids() {
            self.charge(site, i64::MIN);
        }
    }
}
