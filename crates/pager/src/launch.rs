//! What a pager is told of a launch.

use vramscope_model::work::Kernel;

pub struct Launch<'a> {
    /// A graph counts as one kernel.
    pub kernel: Kernel,
    /// Every word of its parameters that may be a pointer, in any order.
    pub pointers: &'a [u64],
}
