//! Whether the policy is told of launches. Each one's parameters must be read for that, so a job that fits stops doing so.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// A job that does not fit mostly finds that out in its first step. With the whole of that step known, the second is
/// already paged well.
const FIRST_LAUNCHES: u32 = 10_000;

static LAUNCH_COUNT: AtomicU32 = AtomicU32::new(0);
static HAS_USED_RAM: AtomicBool = AtomicBool::new(false);

pub fn note_use_of_ram() {
    HAS_USED_RAM.store(true, Relaxed);
}

/// Call this once for each launch.
pub fn wants_launch() -> bool {
    HAS_USED_RAM.load(Relaxed)
        || (LAUNCH_COUNT.load(Relaxed) < FIRST_LAUNCHES && LAUNCH_COUNT.fetch_add(1, Relaxed) < FIRST_LAUNCHES)
}
