//! Decides which chunks of a program's memory belong on the GPU and which in RAM.
//!
//! The [`Pager`] is told of arrays and launches, and answers with moves. It calls no driver and reads no clock, so it
//! can be tested by replaying a log. It only ever advises: nothing has moved until [`Pager::moved`] says so, and a
//! caller that cannot stop the GPU may leave everything where it is.
//!
//! | Question | File |
//! |---|---|
//! | Where is each chunk? | `chunks` |
//! | What is learned of the program? | `knowledge` |
//! | What does a pointer in a kernel's parameters stand for? | `arrays` |
//! | Which earlier launch is this one a repeat of? | `history`, `echo` |
//! | So when is this data used next, or this chunk filled again? | `forecast`, `births` |
//! | What does a kernel lose when its data is in RAM? | `kernels` |
//! | Does it pay to bring a chunk back for a launch? | `fetch` |
//! | Which chunks should make room? | `choice`, `victims` |

mod arrays;
mod births;
mod choice;
mod chunks;
mod echo;
mod fetch;
mod forecast;
mod history;
mod kernels;
mod knowledge;
mod launch;
mod pager;
mod victims;

pub use chunks::{Chunk, Contents, Move, Place};
pub use kernels::Trial;
pub use launch::Launch;
pub use pager::{Advice, Claim, Hardware, Pager};
