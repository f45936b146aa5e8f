//! Enters what the program does in its book.

mod allocations;
mod blocks;
mod failures;
mod sites;
mod tensors;

use std::cell::Cell;
use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;
use vramscope_shm::{AccountId, Book, Job, MAX_GPUS, Share, SiteId};

pub use allocations::Space;
pub use tensors::TensorEvent;

use crate::{heap, limit, process, spill, sys};

/// Bytes held by a site, which knows the account and counter.
#[derive(Clone, Copy)]
pub struct Charge {
    pub site: SiteId,
    pub bytes: u64,
}

#[derive(Default)]
pub struct GpuState {
    /// False where the driver's `ioctl`s cannot be read.
    pub sees_blocks: bool,
    /// Admitted under `--limit`, and not yet answered by the driver.
    claimed_bytes: u64,
    lacks_stack_block: bool,
    heap_limits: Vec<u64>,
    /// What the program was last told was free.
    pub told_free_bytes: Option<u64>,
    /// What this process could hold in all, when that was last measured for `--spill`.
    pub reachable_bytes: Option<u64>,
    pub primary_context: Option<usize>,
}

pub struct Recorder {
    pub job: &'static Job,
    pub book: &'static Book,
    pub share: &'static Share,
    /// Otherwise the collector takes this process's figure from NVML, and it must not be in the job's as well.
    is_shared: bool,
    pub gpus: [GpuState; MAX_GPUS],
    pub spilled: spill::Inventory,
    sites: sites::SiteIndex,
    blocks: blocks::Blocks,
    allocations: allocations::Allocations,
    tensors: Table<u64, Charge>,
    /// The thread whose failure is the last, until it gets memory again.
    failing_thread: Option<usize>,
    sampled_virtual_bytes: u64,
}

type State = OnceLock<Option<Mutex<Recorder>>>;

/// Behind a pointer so that a forked child can abandon its parent's, whoever held the lock.
static STATE: AtomicPtr<State> = AtomicPtr::new(std::ptr::null_mut());

#[inline]
fn state() -> &'static State {
    let mut state = STATE.load(Ordering::Acquire);
    if state.is_null() {
        let fresh = Box::into_raw(Box::default());
        state =
            STATE.compare_exchange(state, fresh, Ordering::AcqRel, Ordering::Acquire).map_or_else(|won| won, |_| fresh);
    }
    // SAFETY: it came from a box that is never freed.
    unsafe { &*state }
}

pub fn after_fork_in_child() {
    STATE.store(std::ptr::null_mut(), Ordering::Release);
}

thread_local! {
    static IS_RECORDING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` under the hook's lock, which must never be held across a driver call. A fault in it is reported, and
/// does not reach the program.
#[inline]
pub fn with<T>(work: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    let job = process::job()?;
    let locked = || {
        let recorder = state().get_or_init(|| Recorder::open(job)).as_ref()?;
        let mut recorder = recorder.lock().unwrap_or_else(PoisonError::into_inner);
        catch_unwind(AssertUnwindSafe(|| work(&mut recorder))).inspect_err(|_| process::mark_broken()).ok()
    };
    IS_RECORDING.with(|is_recording| {
        // A signal handler, or the program's own `malloc`, is calling the driver from inside the hook.
        if is_recording.replace(true) {
            process::mark_broken();
            return None;
        }
        let result = sys::keeping_errno(locked);
        is_recording.set(false);
        result
    })
}

impl Recorder {
    #[cold]
    fn open(job: &'static Job) -> Option<Mutex<Self>> {
        std::panic::set_hook(Box::new(|_| {}));
        let (book, share, is_shared) = process::open_book()?;
        Some(Mutex::new(Self {
            job,
            book,
            share,
            is_shared,
            gpus: Default::default(),
            spilled: spill::Inventory::default(),
            sites: sites::SiteIndex::default(),
            blocks: blocks::Blocks::default(),
            allocations: allocations::Allocations::default(),
            tensors: Table::default(),
            failing_thread: None,
            sampled_virtual_bytes: 0,
        }))
    }

    pub fn gpu(&mut self, gpu: u8) -> &mut GpuState {
        &mut self.gpus[usize::from(gpu)]
    }

    #[inline]
    fn enter(&self, site: SiteId, amount: i64) -> AccountId {
        let account = self.book.sites.account(site);
        self.book.charge(site, amount);
        self.book.ledger(account).add(self.book.sites.counter(site), amount);
        account
    }

    pub fn charge(&mut self, charge: Charge) {
        let account = self.enter(charge.site, charge.bytes as i64);
        self.publish(account);
        self.mark(account);
    }

    pub fn discharge(&mut self, charge: Charge) {
        let account = self.enter(charge.site, -(charge.bytes as i64));
        self.publish(account);
    }

    #[inline]
    fn mark(&self, account: AccountId) {
        self.book.ledger(account).mark_if_highest(|| process::elapsed_ms(self.job));
    }

    /// Brings this process's share of the job's totals up to date.
    #[inline]
    fn publish(&self, account: AccountId) {
        match account {
            AccountId::Device(gpu) => {
                let (index, held) = (usize::from(gpu), self.book.ledger(account).now().total());
                let before = self.share.held_bytes[index].get();
                self.share.committed_bytes[index].set(held.saturating_add(self.gpus[index].claimed_bytes));
                if held != before && self.is_shared {
                    self.share.held_bytes[index].set(held);
                    self.job.share_changes.add(1);
                    if held > before {
                        limit::raise_job_peak(self.job, self.share, gpu);
                    }
                }
            }
            AccountId::Spilled(_) => {
                let spilled = (0..MAX_GPUS as u8).map(|gpu| self.book.ledger(AccountId::Spilled(gpu)).now().total());
                self.share.spilled_bytes.set(spilled.sum::<u64>() + self.spilled.claimed_ram);
            }
            AccountId::Tensors(_) | AccountId::Pinned | AccountId::Managed => {}
        }
    }

    /// Claims part of what the job may spill. `settle_ram_claim` must follow unless it is refused.
    pub fn claim_ram(&mut self, gpu: u8, bytes: u64) -> bool {
        self.spilled.claimed_ram += bytes;
        self.publish(AccountId::Spilled(gpu));
        let is_allowed = limit::spilled_bytes(self.job, gpu) <= self.job.spill_allowance_bytes.get();
        if !is_allowed {
            self.settle_ram_claim(gpu, bytes);
        }
        is_allowed
    }

    pub fn settle_ram_claim(&mut self, gpu: u8, bytes: u64) {
        self.spilled.claimed_ram -= bytes;
        self.publish(AccountId::Spilled(gpu));
    }

    /// Copies the memory map whenever the address space has grown markedly, as the collector may miss its peak.
    pub fn sample_address_space(&mut self) {
        let Some(bytes) = process::read_peaks().filter(|&bytes| bytes > self.sampled_virtual_bytes / 64 * 65) else {
            return;
        };
        self.sampled_virtual_bytes = bytes;
        let Some(file) = sys::File::open(sys::MAPS, libc::O_RDONLY) else { return };
        let copy = &self.book.maps[(self.book.maps_count.get() as usize + 1) % 2];
        copy.clear();
        let mut buffer = [0; 4096];
        while let Some(chunk) = file.read(&mut buffer) {
            if chunk.is_empty() {
                return self.book.maps_count.count();
            }
            if !copy.append(chunk) {
                return;
            }
        }
    }
}

/// A hash map that gives up on an entry, rather than abort the program, when memory runs out.
pub struct Table<K, V>(FxHashMap<K, V>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Hash + Eq, V> Table<K, V> {
    /// Returns the value that it replaces.
    #[inline]
    pub fn put(&mut self, key: K, value: V) -> Option<V> {
        if heap::is_running_out() || self.0.try_reserve(1).is_err() {
            process::mark_broken();
            return None;
        }
        self.0.insert(key, value)
    }
}

impl<K, V> std::ops::Deref for Table<K, V> {
    type Target = FxHashMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K, V> std::ops::DerefMut for Table<K, V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
