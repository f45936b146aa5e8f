//! Plain, pitched and stream-ordered allocations.

use vramscope_model::work::Stream;

use super::card::Kind;
use super::chunk::CHUNK_BYTES;
use super::requests::Request;
use super::state::{self, State};
use crate::driver::api::{self, INVALID_VALUE, OUT_OF_MEMORY, Status};
use crate::driver::captures;
use crate::driver::streams::Event;
use crate::ledger::{self, Call, Origin, PagedHolder};
use crate::placement::spill::ram;

/// Returns the new pointer, or `None` if the request is not one to page.
#[inline]
pub fn allocate(call: &Call, stream: Option<Stream>) -> Option<Result<u64, Status>> {
    if !state::is_on() {
        return None;
    }
    let request = Request::of(call)?;
    let holder = ledger::with(|keeper| keeper.begin_paged(call, request.gpu))?;
    let result = state::with(call.origin, |state| serve(state, &request, holder, stream))??;
    if result.is_err() {
        ram::note_refusal(call, request.bytes);
    }
    Some(result)
}

fn serve(
    state: &mut State,
    request: &Request,
    holder: PagedHolder,
    stream: Option<Stream>,
) -> Option<Result<u64, Status>> {
    // The work of a context that was made out of sight could not be waited for.
    let context = api::current_context().filter(|&context| state.stopper.knows(context))?;
    let kind = match stream {
        None => Kind::Plain(context),
        Some(_) if state.has_special_pool => return None,
        Some(_) => Kind::StreamOrdered,
    };
    let card = state.cards.open(request.gpu)?;
    match kind {
        Kind::StreamOrdered => card.keep_fitted(&mut state.stopper),
        _ => {
            // This fails once a kernel has faulted, and so should the allocation, with the driver's own error.
            api::free_bytes()?;
            card.fit_to_room(&mut state.stopper);
        }
    }
    if !card.promise_ram(request.bytes.div_ceil(CHUNK_BYTES)) {
        return Some(Err(OUT_OF_MEMORY));
    }

    let len = request.bytes.next_multiple_of(kind.alignment());
    // The driver will say what is wrong: a bad stream, or a lack of addresses.
    let Ok(start) = card.arena.take(len, kind.alignment(), stream) else {
        card.promise_ram(0);
        return None;
    };
    let added = card.add_block(&mut state.stopper, request.block(start..start + request.bytes, kind, holder));
    match (added, stream) {
        (Ok(()), _) => {}
        (Err(_), None) => card.give_back(start..start + len),
        // The stream's earlier work may still be using these addresses.
        (Err(_), Some(stream)) => {
            let _ = card.arena.give_after(start..start + len, stream);
            card.trim();
        }
    }
    Some(added.map(|()| start))
}

/// Frees a pointer, at once or in a stream's order. `None` if it is not a paged one.
#[inline]
pub fn free(origin: Origin, address: u64, stream: Option<Stream>) -> Option<Status> {
    let kind = state::with(origin, |state| {
        let block = state.cards.holding(address)?.blocks.starting_at(address)?;
        Some(block.kind).filter(|kind| !matches!(kind, Kind::Mapping(_)))
    })??;
    let result = match stream {
        Some(stream) => free_in_order(origin, address, stream),
        None => free_at_once(origin, address, kind),
    };
    Some(api::status_of(result))
}

fn free_in_order(origin: Origin, address: u64, stream: Stream) -> Result<(), Status> {
    // As with the driver: a graph can free only what a graph allocated.
    if captures::any_in_progress() && api::is_capturing(stream) {
        return Err(INVALID_VALUE);
    }
    let freed = state::with(origin, |state| {
        let freed = state.cards.holding(address)?.free_in_order(address, stream);
        Some(freed.inspect(|()| state.pool_figures.note_free(address)))
    });
    freed.flatten().unwrap_or(Err(INVALID_VALUE))
}

/// What a free must wait for.
enum LastUse {
    Marked(Event),
    /// The driver is too old to mark all of a context's work.
    Unmarked,
    /// Waiting would spoil a capture.
    PutOff,
}

/// As `cuMemFree`, this waits for all the work in the allocation's context.
fn free_at_once(origin: Origin, address: u64, kind: Kind) -> Result<(), Status> {
    let context = if let Kind::Plain(context) = kind { Some(context) } else { api::current_context() };
    let mut starts = vec![address];
    // No capture can begin while the lock is held.
    let last_use = state::with(origin, |state| {
        state.pool_figures.note_free(address);
        if state.stopper.is_vetoed() {
            state.cards.holding(address)?.put_off_free(address);
            return Some(LastUse::PutOff);
        }
        if let Some(context) = context {
            starts.extend(state.cards.holding(address)?.take_put_off(context));
        }
        Some(context.and_then(Event::record_context).map_or(LastUse::Unmarked, LastUse::Marked))
    });
    // These waits have no bound, so other threads must be free to launch what they wait for.
    match last_use.flatten().ok_or(INVALID_VALUE)? {
        LastUse::Marked(event) => {
            let waited = api::beside_captures(|| event.wait());
            event.destroy();
            waited?;
        }
        LastUse::Unmarked => api::synchronize_context(context)?,
        LastUse::PutOff => return Ok(()),
    }
    for start in starts {
        state::with(origin, |state| state.cards.holding(start).map(|card| card.free_now(start)));
    }
    Ok(())
}
