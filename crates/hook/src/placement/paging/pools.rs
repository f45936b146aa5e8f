//! Passes on what the program does with the driver's pools.

use super::pool_figures::{Count, Figure};
use super::state;
use crate::driver::{api, gpus};
use crate::ledger::Origin;

/// The program has asked a pool to give memory back.
pub fn trim(origin: Origin) {
    state::with(origin, |state| state.cards.all().for_each(|card| card.trim()));
}

/// Leaves all stream-ordered requests to the driver from now on.
pub fn note_special_pool(origin: Origin) {
    state::with(origin, |state| state.has_special_pool = true);
}

/// With no handle, it came from the GPU's current pool.
#[inline]
pub fn note_allocation(origin: Origin, handle: Option<usize>, gpu: u8, address: u64) {
    state::with(origin, |state| {
        let paged = state.cards.get(gpu)?.blocks.at(address).map(|block| block.addresses.clone());
        let handle = handle.or_else(|| api::current_pool(gpus::ordinal_of(gpu)?))?;
        state.pool_figures.note_allocation(handle, paged);
        Some(())
    });
}

/// What the driver would have answered if it had made the paged allocations too.
pub fn correct(origin: Origin, handle: usize, figure: Figure, drivers_bytes: u64) -> u64 {
    state::with(origin, |state| state.pool_figures.correct(handle, figure, drivers_bytes)).unwrap_or(drivers_bytes)
}

pub fn reset_highest(origin: Origin, handle: usize, count: Count) {
    state::with(origin, |state| state.pool_figures.reset_highest(handle, count));
}

pub fn note_end(origin: Origin, handle: usize) {
    state::with(origin, |state| state.pool_figures.forget(handle));
}
