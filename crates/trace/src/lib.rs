//! The versioned trace file, described in `docs/trace-format.md`.
//!
//! A trace holds facts as they were recorded. What they mean is for `vramscope-analysis` to say.

mod file;
mod holders;
mod job;
mod limits;
mod timeline;

pub use file::{Error, FORMAT_VERSION, MAX_FILE_BYTES, encode, read, read_job};
pub use holders::*;
pub use job::*;
pub use timeline::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    pub job: Job,
    pub holders: Holders,
    pub timeline: Timeline,
}
