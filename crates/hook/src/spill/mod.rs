//! `--spill`: backs with host RAM the allocations that do not fit the GPU.
//!
//! The driver is always asked first, so nothing changes while everything fits. `policy` decides what goes where, and
//! `backing` is the mechanism.

mod backing;
mod inventory;
mod policy;

use vramscope_shm::{AccountId, Counter, Refuser};

use backing::{Backing, Fence};
pub use inventory::Inventory;

use crate::call::{Call, Entry, Kind};
use crate::cuda::api::{self, Event};
use crate::cuda::{Forward, OUT_OF_MEMORY, SUCCESS, Status};
use crate::record::{self, Recorder};
use crate::{limit, process};

/// An allocation that the hook made in the driver's stead.
#[derive(Clone, Copy)]
pub struct Placed {
    pub address: u64,
    pub device_bytes: u64,
}

#[inline]
pub fn is_on() -> bool {
    process::job().is_some_and(|job| job.spill.is_set())
}

fn inventory<T>(work: impl FnOnce(&mut Inventory) -> T) -> Option<T> {
    is_on().then(|| record::with(|recorder| work(&mut recorder.spilled))).flatten()
}

/// Tries the mechanism once, as the first context is made, so that the user hears at once if it cannot work.
pub fn check_support(ordinal: i32) {
    if inventory(|inventory| inventory.is_supported) == Some(None) {
        let trial = api::create_physical(policy::GRANULE, api::host_near(ordinal)).map(api::release_physical);
        let is_supported = matches!(trial, Ok(()) | Err(OUT_OF_MEMORY));
        record::with(|recorder| {
            recorder.spilled.is_supported = Some(is_supported);
            recorder.book.spill_is_unsupported.set((!is_supported).into());
        });
    }
}

/// Notes how much of the current GPU this process could hold, so that requests can be judged without asking again.
pub fn measure_room() {
    if let Some((gpu, free)) = is_on().then(|| api::current_gpu().zip(api::free_bytes())).flatten() {
        record::with(|recorder| recorder.gpu(gpu).reachable_bytes = Some(free + held_bytes(recorder, gpu)));
    }
}

fn held_bytes(recorder: &Recorder, gpu: u8) -> u64 {
    recorder.book.ledger(AccountId::Device(gpu)).now().total()
}

fn room(gpu: u8) -> u64 {
    let room = record::with(|recorder| {
        let free = recorder.gpu(gpu).reachable_bytes.unwrap_or(0).saturating_sub(held_bytes(recorder, gpu));
        limit::apparent_memory(recorder.job, gpu, free, 0).0
    });
    room.unwrap_or(0)
}

pub fn count_captures(change: i32) {
    inventory(|inventory| inventory.captures = inventory.captures.saturating_add_signed(change));
}

/// Asks the driver, and calls `overflow` with the GPU and the size if the request should go to RAM instead.
#[inline]
fn try_device<T>(
    call: &Call,
    attempt: impl Forward,
    overflow: impl FnOnce(u8, u64) -> Result<Option<T>, Status>,
) -> Result<Option<T>, Status> {
    let attempt = || Some(attempt()).filter(|&status| status != SUCCESS).map_or(Ok(None), Err);
    let (Some(job), Some(gpu), Some(bytes @ 1..0x1_0000_0000_0000)) =
        (process::job(), call.gpu.get(), call.requested_bytes.get())
    else {
        return attempt();
    };
    match record::with(|recorder| (recorder.spilled.is_supported, recorder.gpu(gpu).reachable_bytes)) {
        Some((Some(true), Some(_))) => {}
        Some((Some(true), None)) => measure_room(),
        _ => return attempt(),
    }
    let card = job.gpus[usize::from(gpu)].total_bytes.get();
    call.headroom.set(Some(policy::headroom(job.limit_bytes.known().map_or(card, |limit| limit.min(card)), bytes)));
    let first = attempt();
    if !matches!(first, Err(OUT_OF_MEMORY))
        || call.refusal.get().is_some_and(|refusal| refusal.by == Refuser::AddressSpace)
    {
        return first;
    }
    let verdict = record::with(|recorder| {
        recorder.refund(call);
        (recorder.is_called_from(call, &policy::COMMUNICATION_LIBRARIES), may_empty_its_cache(recorder, call, gpu))
    });
    let spilled = match verdict {
        Some((false, true)) => {
            call.fails_on_purpose.set(true);
            return first;
        }
        Some((false, false)) => api::beside_captures(|| overflow(gpu, bytes)),
        _ => Err(OUT_OF_MEMORY),
    };
    // What cannot go to RAM may still fit in the headroom.
    call.headroom.set(None);
    spilled.or_else(|_| attempt())
}

/// Once anything has spilled, emptying the cache was not enough, and doing it again would only churn.
fn may_empty_its_cache(recorder: &mut Recorder, call: &Call, gpu: u8) -> bool {
    let device = recorder.book.ledger(AccountId::Device(gpu));
    call.kind == Kind::Allocation
        && device.live(Counter::TensorCache) > device.live(Counter::Tensors)
        && recorder.book.ledger(AccountId::Spilled(gpu)).now().total() == 0
        && recorder.spilled.captures == 0
        && recorder.is_called_from(call, &policy::RETRYING_LIBRARIES)
        && recorder.spilled.begin_retry()
}

/// Serves `cuMemCreate`. Returns a handle if the memory is in RAM. A handle cannot be split.
pub fn create_physical(call: &Call, attempt: impl Forward) -> Result<Option<u64>, Status> {
    try_device(call, &attempt, |gpu, bytes| {
        release_idle(Release::Surplus);
        if fits_after_all(call, gpu, bytes, &attempt) {
            return Ok(None);
        }
        let take = || backing::take_ram(call, gpu, bytes);
        take().or_else(|error| if release_idle(Release::All) { take() } else { Err(error) }).map(Some)
    })
}

/// Other processes may have freed memory since the room was last measured.
fn fits_after_all(call: &Call, gpu: u8, bytes: u64, attempt: impl Forward) -> bool {
    measure_room();
    let fits = room(gpu) >= bytes + call.headroom.get().unwrap_or(0) && attempt() == SUCCESS;
    if !fits {
        record::with(|recorder| recorder.refund(call));
    }
    fits
}

/// Serves a request for a device pointer, in a stream's order if it has one. `None` if the driver served it.
#[inline]
pub fn allocate(call: &Call, attempt: impl Forward, stream: Option<usize>) -> Result<Option<Placed>, Status> {
    try_device(call, &attempt, |gpu, bytes| {
        let (context, len) =
            (api::current_context().filter(|_| stream.is_none()), bytes.next_multiple_of(policy::GRANULE));
        if let Some(placed) = inventory(|inventory| inventory.share(gpu, context, bytes)).flatten() {
            return Ok(Some(placed));
        }
        let backing = match stream.and_then(|stream| reuse(gpu, len, stream)) {
            Some(backing) => backing,
            None => {
                release_idle(Release::Surplus);
                if fits_after_all(call, gpu, bytes, &attempt) {
                    return Ok(None);
                }
                let headroom = call.headroom.take().unwrap_or(0);
                let create = || {
                    Backing::create(
                        call,
                        gpu,
                        len,
                        policy::device_part(len, room(gpu).saturating_sub(headroom)),
                        context,
                    )
                };
                create().or_else(|error| if release_idle(Release::All) { create() } else { Err(error) })?
            }
        };
        inventory(|inventory| inventory.occupy(backing, bytes)).map(Some).ok_or(OUT_OF_MEMORY)
    })
}

/// Takes an idle backing that no other stream is still using.
fn reuse(gpu: u8, len: u64, stream: usize) -> Option<Backing> {
    let suits = |backing: &mut Backing| {
        backing.gpu == gpu && backing.context.is_none() && !backing.awaits_context && policy::fits(backing.len, len)
    };
    let mut candidates: Vec<Backing> = inventory(|inventory| inventory.idle.extract_if(.., suits).collect())?;
    candidates.sort_by_key(|backing| backing.len);
    let chosen = candidates.iter_mut().position(|backing| {
        backing.poll();
        // The handle may have come to mean another stream, so it is made to wait even for its own work.
        backing.fences.iter().all(|fence| fence.stream == stream && fence.event.hold_back(stream).is_ok())
    });
    let chosen = chosen.map(|index| candidates.remove(index));
    inventory(|inventory| inventory.idle.append(&mut candidates));
    chosen
}

#[derive(Clone, Copy, PartialEq)]
enum Release {
    /// Finished backings that hold device memory, will not be reused, or are more than was ever in use.
    Surplus,
    Finished,
    /// Waits for the rest too.
    All,
}

/// Returns whether it released anything.
fn release_idle(which: Release) -> bool {
    let take = |inventory: &mut Inventory| {
        (inventory.captures == 0).then(|| (std::mem::take(&mut inventory.idle), inventory.peak_in_use_bytes))
    };
    let Some((mut idle, allowed)) = inventory(take).flatten() else { return false };
    let mut idle_bytes: u64 = idle.iter().map(|backing| backing.len).sum();
    let goes = |backing: &mut Backing| {
        let is_surplus = backing.device_len > 0 || backing.context.is_some() || idle_bytes > allowed;
        backing.poll();
        let goes = which == Release::All || (backing.fences.is_empty() && (which == Release::Finished || is_surplus));
        idle_bytes -= if goes { backing.len } else { 0 };
        goes
    };
    let released = idle.extract_if(.., goes).map(Backing::destroy).count();
    inventory(|inventory| drop(inventory.idle.splice(..0, idle)));
    released > 0
}

pub fn trim() {
    if is_on() {
        api::beside_captures(|| release_idle(Release::Finished));
    }
}

/// Frees an allocation of ours, at once or in a stream's order. `None` if it is the driver's.
#[inline]
pub fn free(address: u64, stream: Option<usize>) -> Option<Status> {
    let (context, is_capturing) =
        inventory(|inventory| Some((inventory.context_of(address)?, inventory.captures > 0)))??;
    Some(api::beside_captures(|| free_ours(address, stream, context, is_capturing)).err().unwrap_or(SUCCESS))
}

fn free_ours(address: u64, stream: Option<usize>, context: Option<usize>, is_capturing: bool) -> Result<(), Status> {
    const INVALID_VALUE: Status = 1;
    let fence = match stream {
        // As with the driver: a graph can free only what a graph allocated.
        Some(stream) if api::is_capturing(stream) => return Err(INVALID_VALUE),
        Some(stream) => match Event::record(stream) {
            Ok(event) => Some(Fence { event, stream, context: api::current_context() }),
            Err(_) => api::synchronize_stream(stream).map(|()| None)?,
        },
        // `cuMemFree` waits for the GPU, but waiting would spoil a capture.
        None if is_capturing => None,
        None => context
            .and_then(|context| api::in_context(context, api::synchronize_context))
            .unwrap_or_else(api::synchronize_context)
            .map(|()| None)?,
    };
    let emptied = inventory(|inventory| inventory.vacate(address, fence, stream.is_none() && is_capturing)).flatten();
    match emptied {
        Some(backing) if stream.is_none() && !is_capturing => {
            backing.destroy();
            release_idle(Release::Surplus);
        }
        Some(backing) => drop(inventory(|inventory| inventory.idle.push(backing))),
        None => {}
    }
    Ok(())
}

pub fn end_context(entry: Entry, context: usize) {
    if let Some(ended) = inventory(|inventory| inventory.end_context(context)) {
        Call::new(entry, Kind::Release).run(|| {
            ended.into_iter().for_each(Backing::destroy);
            SUCCESS
        });
    }
}
