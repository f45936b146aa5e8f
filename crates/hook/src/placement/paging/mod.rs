//! Paging: moves a program's data between the GPU and RAM, ahead of the kernels that use it.
//!
//! The hook serves large allocations itself. Their addresses are cut into *chunks*, and each chunk is mapped to a
//! *frame*, on the GPU or in RAM. Two rules keep the program's results safe, whatever the policy guesses:
//!
//! 1. Whenever work can run, every chunk is mapped. So a pointer that nobody saw costs only time.
//! 2. A chunk's frame changes only in a *stop*: no thread is submitting work, and the GPUs are idle.
//!
//! | Question | File |
//! |---|---|
//! | What is behind the lock? | `state`, and `card` for each GPU |
//! | Which requests are paged, and where do their addresses come from? | `requests`, `pointers`, `arena`, `pages`, `stand_ins` |
//! | Which parts of a pool's block hold data? | `arrays`, `footprint` |
//! | What becomes of the driver's own pools? | `pools`, `pool_figures` |
//! | What happens before work is submitted? | `submit` and `work`, with `rest`, `watch`, `parameters`, `graphs` and `trials` |
//! | How is the GPU brought to a stop? | `stop`, `patience` |
//! | What if others can reach the memory? | `reach`, `across`, `ipc` |

mod across;
mod arena;
pub mod arrays;
mod card;
mod chunk;
mod footprint;
pub mod graphs;
mod holes;
pub mod ipc;
pub mod pages;
pub mod parameters;
mod patience;
pub mod pointers;
mod pool_figures;
pub mod pools;
pub mod reach;
mod requests;
mod rest;
mod stand_ins;
mod state;
mod stop;
pub mod submit;
mod trials;
mod watch;
mod work;

pub use pool_figures::Figure;
pub use stand_ins::is_stand_in;
pub use state::{begin_context, end_context, is_on, movable_bytes_on, start, without_stops};

pub fn after_fork_in_child() {
    state::after_fork_in_child();
    rest::end();
    stop::after_fork_in_child();
    parameters::after_fork_in_child();
    graphs::after_fork_in_child();
    ipc::after_fork_in_child();
}
