//! Lets work past the pager's lock while the pager is *at rest*: nothing is in RAM, and nothing waits to be done.
//!
//! Between a framework's launches the pager's code falls out of the processor's caches, and then going through its lock
//! takes over a microsecond. A job that fits would pay that for every launch.
//!
//! A thread takes its pass first, and then sees whether the rest still lasts. The lock's holder ends the rest first, and
//! then a stop counts the passes. So at least one of them sees the other.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::stop::Pass;
use crate::placement::spill::room;

const NOT_AT_REST: u64 = u64::MAX;

/// The measurement of the room that the cards' frames are fitted to. A later one ends the rest by itself.
static FITTED_TO: AtomicU64 = AtomicU64::new(NOT_AT_REST);

/// Call this just before the lock is given up.
pub fn begin(measurement: u64) {
    FITTED_TO.store(measurement, SeqCst);
}

/// Call this as soon as the lock is taken.
pub fn end() {
    FITTED_TO.store(NOT_AT_REST, SeqCst);
}

/// `None` if the work must go through the lock.
pub fn pass() -> Option<Pass> {
    let pass = Pass::new();
    (FITTED_TO.load(SeqCst) == room::measurement_count()).then_some(pass)
}
