//! How much of a GPU the pager leaves free, for code, kernel stacks and all else that it cannot page.

use vramscope_model::spill;

use crate::driver::api;
use crate::placement::spill::policy;

/// A stop needs `cuCtxRecordEvent`.
const FIRST_CUDA_THAT_STOPS: i32 = 12050;

#[derive(Clone, Copy, PartialEq)]
pub enum Headroom {
    /// Frames can be given up whenever the GPU falls idle.
    UntilNextStop,
    /// The driver is too old for stops, so what is left free now is all there will ever be.
    ForGood,
}

impl Headroom {
    pub fn for_this_driver() -> Self {
        match api::cuda_version() {
            Some(version) if version < FIRST_CUDA_THAT_STOPS => Self::ForGood,
            _ => Self::UntilNextStop,
        }
    }

    pub fn bytes(self, capacity: u64) -> u64 {
        match self {
            Self::UntilNextStop => spill::headroom_bytes(capacity),
            Self::ForGood => policy::lasting_headroom(capacity),
        }
    }

    /// The capacity that leaves this much once the headroom is taken off.
    pub fn added_to(self, bytes: u64) -> u64 {
        match self {
            Self::UntilNextStop => spill::with_headroom(bytes),
            Self::ForGood => policy::with_lasting_headroom(bytes),
        }
    }
}
