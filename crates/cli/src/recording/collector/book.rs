//! Reads a process's figures out of its book.

use std::collections::BTreeMap;

use vramscope_shm::{self as shm, AccountId, Book, Counter, MAX_GPUS, Moment, Reading};
use vramscope_trace::{Counters, Failure, GpuPoint, Grab, Need, Process, Refuser, Spill, Usage};

fn counters(reading: Reading) -> Counters {
    Counters {
        allocation_blocks: reading.get(Counter::AllocationBlocks),
        pool_blocks: reading.get(Counter::PoolBlocks),
        stack_blocks: reading.get(Counter::StackBlocks),
        heap_blocks: reading.get(Counter::HeapBlocks),
        code_blocks: reading.get(Counter::CodeBlocks),
        context_blocks: reading.get(Counter::ContextBlocks),
        unknown_blocks: reading.get(Counter::UnknownBlocks),
        requested: reading.get(Counter::Requested),
        pool_requested: reading.get(Counter::PoolRequested),
        tensors: reading.get(Counter::Tensors),
        tensor_cache: reading.get(Counter::TensorCache),
    }
}

pub fn total(counters: &Counters) -> u64 {
    vramscope_analysis::summary::Ledger::from_counters(counters).total()
}

fn gpus_used(book: &Book) -> impl Iterator<Item = u8> {
    (0..MAX_GPUS as u8).filter(|&gpu| {
        let ledger = book.ledger(AccountId::Device(gpu));
        ledger.has_peak() || ledger.account.has_had_context.is_set()
    })
}

pub fn read_figures(book: &Book, process: &mut Process) {
    let peak = |account| book.ledger(account).at(Moment::Peak).total();
    process.host.peak_pinned_bytes = peak(AccountId::Pinned);
    process.host.peak_managed_bytes = peak(AccountId::Managed);
    process.unknown_python = book.unknown_python.get();
    process.lost_stacks = book.lost_stacks.get();
    process.spill =
        Spill { unsupported: book.spill_is_unsupported.is_set(), refused_exports: book.refused_exports.get() };
    process.failure_count = book.failure_count.get();
    process.last_failure = book.last_failure().map(|last| failure(book, last));
    let usage = |gpu: u8| {
        let ledger = book.ledger(AccountId::Device(gpu));
        let account = ledger.account;
        Usage {
            gpu: gpu.into(),
            at_peak: counters(ledger.at(Moment::Peak)),
            peak_ms: account.peak_ms.get(),
            allocation_count: account.allocation_count.get(),
            import_count: account.import_count.get(),
            peak_tensor_bytes: Some(peak(AccountId::Tensors(gpu))).filter(|&bytes| bytes > 0),
            peak_spilled_bytes: peak(AccountId::Spilled(gpu)),
            largest_stack_block_bytes: account.largest_stack_block.known(),
            grab: account
                .grab_free_bytes
                .known()
                .map(|free_bytes| Grab { free_bytes, taken_bytes: account.grab_taken_bytes.get() }),
            nvml: None,
        }
    };
    process.devices = gpus_used(book).map(usage).collect();
}

pub fn failed_gpu(failure: &shm::Failure) -> Option<u8> {
    failure.gpu.known().map(|gpu| ((gpu - 1) % MAX_GPUS as u64) as u8)
}

fn failure(book: &Book, last: &shm::Failure) -> Failure {
    const NEEDS: [(shm::Need, Need); 6] = [
        (shm::Need::Start, Need::Start),
        (shm::Need::Context, Need::Context),
        (shm::Need::Allocation, Need::Allocation),
        (shm::Need::KernelStacks, Need::KernelStacks),
        (shm::Need::Pinned, Need::Pinned),
        (shm::Need::Managed, Need::Managed),
    ];
    const REFUSERS: [(shm::Refuser, Refuser); 3] = [
        (shm::Refuser::AddressSpace, Refuser::AddressSpace),
        (shm::Refuser::Limit, Refuser::Limit),
        (shm::Refuser::RamGuard, Refuser::RamGuard),
    ];
    let gpu = failed_gpu(last);
    let held = gpu.map(|gpu| counters(book.ledger(AccountId::Device(gpu)).at(Moment::Failure))).unwrap_or_default();
    Failure {
        at_ms: last.at_ms.get(),
        call: last.call.get().unwrap_or_default(),
        need: NEEDS.iter().find(|(need, _)| *need as u64 == last.need.get()).map_or(Need::Other, |&(_, need)| need),
        gpu: gpu.map(usize::from),
        requested_bytes: last.requested_bytes.known(),
        tensor_bytes: last.tensor_bytes.known(),
        refuser: REFUSERS
            .iter()
            .find(|(by, _)| *by as u64 == last.refuser.get())
            .map_or(Refuser::Driver, |&(_, by)| by),
        free_bytes: last.free_bytes.known().map(|bytes| bytes - 1),
        job_bytes: last.job_bytes.get(),
        counters: Counters {
            tensor_cache: if last.tensor_bytes.is_set() { last.tensor_cache_bytes.get() } else { held.tensor_cache },
            ..held
        },
        virtual_bytes: last.virtual_bytes.known(),
        recovered: last.recovered.is_set(),
    }
}

/// What all the processes hold at one look.
#[derive(Default)]
pub struct Tally {
    /// For each GPU, each process's ledger now and at its highest since the last look.
    readings: BTreeMap<usize, Vec<(Reading, Reading)>>,
    pub pinned_bytes: u64,
    pub spilled_bytes: u64,
    pub has_spilled: bool,
    pub spill_is_unsupported: bool,
}

impl Tally {
    pub fn add(&mut self, book: &Book, is_live: bool) {
        let read = |account| {
            let ledger = book.ledger(account);
            let now = if is_live { ledger.now() } else { Reading::default() };
            let has_risen = ledger.account.interval_bytes.take() > now.total();
            (now, if has_risen { ledger.at(Moment::Interval) } else { now })
        };
        self.pinned_bytes += read(AccountId::Pinned).1.total();
        self.spill_is_unsupported |= book.spill_is_unsupported.is_set();
        for gpu in gpus_used(book) {
            let (mut now, mut high) = read(AccountId::Device(gpu));
            // Tensors come and go within a step, in a cache that stays the same size.
            let most_tensors = read(AccountId::Tensors(gpu)).1.total();
            for reading in [&mut now, &mut high] {
                reading.0[Counter::Tensors as usize] = most_tensors.min(reading.get(Counter::TensorCache));
            }
            self.readings.entry(gpu.into()).or_default().push((now, high));
            self.spilled_bytes += read(AccountId::Spilled(gpu)).1.total();
            self.has_spilled |= book.ledger(AccountId::Spilled(gpu)).has_peak();
        }
    }

    /// The processes' own highs need not have coincided, so they are counted only as far as the job's allows.
    pub fn gpu_point(&self, gpu: usize, at_ms: u64, job_high: u64) -> GpuPoint {
        let readings = self.readings.get(&gpu).map_or(&[][..], Vec::as_slice);
        let now: u64 = readings.iter().map(|(now, _)| now.total()).sum();
        let (mut sum, mut room) = (Reading::default(), job_high.saturating_sub(now));
        for (now, high) in readings {
            let left = room.checked_sub(high.total().saturating_sub(now.total()));
            sum.0.iter_mut().zip(if left.is_some() { high.0 } else { now.0 }).for_each(|(sum, bytes)| *sum += bytes);
            room = left.unwrap_or(room);
        }
        GpuPoint { at_ms, bytes: job_high.max(now), counters: counters(sum) }
    }
}
