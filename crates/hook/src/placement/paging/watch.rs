//! Whether the policy is told of launches. That takes several microseconds each, which a job that fits should not pay.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use vramscope_pager::Pager;

/// A job that does not fit mostly finds that out in the step that half fills the GPU. With that step known, the next is
/// already paged well.
const MOST_WHILE_IT_FITS: u32 = 10_000;

static HAS_BEEN_HALF_FULL: AtomicBool = AtomicBool::new(false);
/// Since then.
static LAUNCH_COUNT: AtomicU32 = AtomicU32::new(0);
static HAS_USED_RAM: AtomicBool = AtomicBool::new(false);

/// Call this when a chunk has got a frame on the GPU.
pub fn note_use_of_gpu(policy: &Pager) {
    if 2 * policy.unused_frames() < policy.gpu_frames() as i64 {
        HAS_BEEN_HALF_FULL.store(true, Relaxed);
    }
}

pub fn note_use_of_ram() {
    HAS_USED_RAM.store(true, Relaxed);
}

/// Call this once for each launch.
pub fn wants_launch() -> bool {
    if HAS_USED_RAM.load(Relaxed) {
        return true;
    }
    let is_counting = HAS_BEEN_HALF_FULL.load(Relaxed) && LAUNCH_COUNT.load(Relaxed) < MOST_WHILE_IT_FITS;
    is_counting && LAUNCH_COUNT.fetch_add(1, Relaxed) < MOST_WHILE_IT_FITS
}
