//! Passes on what frameworks' pools say of their arrays.

use super::{footprint, state};
use crate::driver::captures;
use crate::ledger::{ArrayEvent, Origin, Source};

/// Call this before the pool returns the array.
#[inline]
pub fn made(source: &Source, event: &ArrayEvent) {
    if !state::is_on() || event.bytes == 0 {
        return;
    }
    let addresses = event.address..event.address + event.bytes;
    if !footprint::may_be_paged(&addresses) {
        return;
    }
    state::with(origin_of(source), |state| {
        let is_private = event.is_private || captures::any_in_progress();
        for card in state.cards.all().filter(|card| card.blocks.overlapping(&addresses).next().is_some()) {
            card.array_made(&mut state.stopper, source.framework, &addresses, is_private);
        }
    });
}

/// Call this before the pool can give the memory to another array.
#[inline]
pub fn freed(source: &Source, event: &ArrayEvent) {
    if !state::is_on() || !footprint::may_be_paged(&(event.address..event.address + 1)) {
        return;
    }
    state::with(origin_of(source), |state| {
        if let Some(card) = state.cards.holding(event.address) {
            card.array_freed(source.framework, event.address);
        }
    });
}

#[inline]
fn origin_of(source: &Source) -> Origin {
    Origin { name: "", registers: source.registers }
}
