//! Serves a request from the GPU if it fits there, and otherwise from RAM.

use vramscope_model::work::Stream;

use super::backing::Backing;
use super::idle::{self, Release};
use super::inventory::{self, Pointer};
use super::{policy, ram, room};
use crate::driver::api::{self, Context, OUT_OF_MEMORY, SUCCESS, Status};
use crate::job::process;
use crate::ledger;
use crate::placement::limit::{self, GatedCall, Headroom};
use crate::placement::paging;

pub enum Placed<T> {
    /// The driver answered the program's own call, with this status.
    ByDriver(Status),
    Spilled(T),
}

/// Serves a request for a device pointer, in a stream's order if it has one.
#[inline]
pub fn allocate(current: &GatedCall, forward: impl Fn() -> Status, stream: Option<Stream>) -> Placed<Pointer> {
    serve(current, forward, |overflow| overflow.make_pointer(stream))
}

/// Serves `cuMemCreate`. A handle cannot be split, so all of it is on the GPU or all in RAM.
pub fn create_physical(current: &GatedCall, forward: impl Fn() -> Status) -> Placed<u64> {
    serve(current, forward, |overflow| overflow.make_handle())
}

/// Asks the driver, and calls `spill` if the request does not fit.
#[inline]
fn serve<T>(
    current: &GatedCall,
    forward: impl Fn() -> Status,
    spill: impl FnOnce(&Overflow) -> Result<Placed<T>, Status>,
) -> Placed<T> {
    let ask_driver = || limit::pass_request(current, &forward);
    let Some(overflow) = Overflow::prepare(current, &ask_driver) else { return Placed::ByDriver(ask_driver()) };

    overflow.keep_headroom();
    let status = ask_driver();
    if status != OUT_OF_MEMORY || current.call.lacked_addresses() {
        return Placed::ByDriver(status);
    }
    ledger::with(|keeper| keeper.undo_early_entry(&current.call));
    let spilled = if overflow.may_go_to_ram() { api::beside_captures(|| spill(&overflow)) } else { Err(OUT_OF_MEMORY) };

    if let Ok(Placed::Spilled(_)) = spilled {
        ledger::with(|keeper| keeper.book().paging(overflow.gpu).unpaged_count.count());
    }

    // What cannot go to RAM may still fit in the headroom.
    current.headroom.set(None);
    spilled.unwrap_or_else(|_| Placed::ByDriver(ask_driver()))
}

/// A request that can be spilled if need be.
struct Overflow<'a> {
    current: &'a GatedCall,
    ask_driver: &'a dyn Fn() -> Status,
    gpu: u8,
    bytes: u64,
    headroom_bytes: u64,
}

impl<'a> Overflow<'a> {
    /// `None` without `--spill`, or if this request cannot be spilled.
    #[inline]
    fn prepare(current: &'a GatedCall, ask_driver: &'a dyn Fn() -> Status) -> Option<Self> {
        if !room::can_spill() {
            return None;
        }
        let (job, gpu, bytes) = (process::job()?, current.call.gpu()?, current.call.requested_bytes?);
        if bytes == 0 || bytes >= policy::LARGEST_REQUEST {
            return None;
        }
        room::measure_room_if_unknown(gpu);
        let paged_bytes = paging::movable_bytes_on(current.call.origin, gpu);
        let headroom_bytes = policy::headroom(room::capacity(job, gpu), bytes, paged_bytes);
        Some(Self { current, ask_driver, gpu, bytes, headroom_bytes })
    }

    /// Has the gate refuse the driver any block that would leave too little for code and kernel stacks.
    fn keep_headroom(&self) {
        let headroom = Headroom { bytes: self.headroom_bytes, reachable_bytes: room::reachable_bytes(self.gpu) };
        self.current.headroom.set(Some(headroom));
    }

    fn may_go_to_ram(&self) -> bool {
        let is_ordinary =
            ledger::with(|keeper| !keeper.calling_module(&self.current.call).is_some_and(policy::communicates));
        is_ordinary.unwrap_or(false)
    }

    /// Idle backings may hold GPU memory, and other processes may have freed some since the room was last measured.
    fn fits_after_all(&self) -> bool {
        idle::release(Release::Surplus);
        room::measure_room();
        self.keep_headroom();
        if room::free_bytes(self.gpu) >= self.bytes + self.headroom_bytes && (self.ask_driver)() == SUCCESS {
            return true;
        }
        ledger::with(|keeper| keeper.undo_early_entry(&self.current.call));
        false
    }

    fn make_handle(&self) -> Result<Placed<u64>, Status> {
        if self.fits_after_all() {
            return Ok(Placed::ByDriver(SUCCESS));
        }
        with_second_try(|| ram::take(&self.current.call, self.gpu, self.bytes)).map(Placed::Spilled)
    }

    fn make_pointer(&self, stream: Option<Stream>) -> Result<Placed<Pointer>, Status> {
        // Memory from a pool outlives the context.
        let context = if stream.is_some() { None } else { api::current_context() };
        if let Some(Some(pointer)) = inventory::with(|inventory| inventory.share(self.gpu, context, self.bytes)) {
            return Ok(Placed::Spilled(pointer));
        }
        let len = self.bytes.next_multiple_of(policy::GRANULE);
        let backing = if let Some(mut backing) = stream.and_then(|stream| idle::reuse(self.gpu, len, stream)) {
            backing.hand_over(&self.current.call);
            backing
        } else if self.fits_after_all() {
            return Ok(Placed::ByDriver(SUCCESS));
        } else {
            self.new_backing(len, context)?
        };
        inventory::with(|inventory| Placed::Spilled(inventory.occupy(backing, self.bytes))).ok_or(OUT_OF_MEMORY)
    }

    fn new_backing(&self, len: u64, context: Option<Context>) -> Result<Backing, Status> {
        // The part for the GPU is sized to leave the headroom, so the gate need not check it again.
        self.current.headroom.set(None);
        with_second_try(|| {
            let device_len = policy::device_part(len, room::free_bytes(self.gpu).saturating_sub(self.headroom_bytes));
            Backing::create(&self.current.call, self.gpu, len, device_len, context)
        })
    }
}

/// If there is too little RAM, gives back all that is idle and tries once more.
fn with_second_try<T>(take: impl Fn() -> Result<T, Status>) -> Result<T, Status> {
    take().or_else(|_| {
        idle::release_all_of_every_thread();
        take()
    })
}
