//! The settings of a pipeline.

use crate::Error;

/// How arrays in ordinary, pageable memory cross the link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pageable {
    /// Staged at first, and registered once staging has cost more time than registering will.
    #[default]
    Auto,
    /// Always copied through a few pinned buffers by several threads.
    Stage,
    /// Pinned in place from the first pass. Mapped files, and arrays beyond the pinned limit, are still staged.
    Register,
}

/// The settings of a pipeline. `None` leaves the choice to the library.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The most device memory to take, in bytes. By default, what is free at the first pass, less headroom.
    pub budget: Option<usize>,
    /// The rows in a piece. The budget may force fewer.
    pub piece_rows: Option<usize>,
    /// The most host memory to pin, in bytes. By default, a quarter of RAM.
    pub pinned_limit: Option<usize>,
    pub pageable: Pageable,
    /// The threads that copy pageable data. By default, three quarters of the cores, and at most 16.
    pub copy_threads: Option<usize>,
    /// The size of a staging buffer, in bytes. Each copy thread has two.
    pub staging_bytes: Option<usize>,
}

pub(crate) const PAGE: usize = 4096;
const MOST_COPY_THREADS: usize = 256;

impl Options {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let rules = [
            ("piece_rows", self.piece_rows, 1, usize::MAX),
            ("pinned_limit", self.pinned_limit, 2 * PAGE, usize::MAX),
            ("copy_threads", self.copy_threads, 1, MOST_COPY_THREADS),
            ("staging_bytes", self.staging_bytes, 1, 1 << 30),
        ];
        for (name, value, least, most) in rules {
            match value {
                Some(value) if value < least => Err(format!("{name} is {value} but must be at least {least}")),
                Some(value) if value > most => Err(format!("{name} is {value} but must be at most {most}")),
                _ => Ok(()),
            }
            .map_err(Error::Invalid)?;
        }
        Ok(())
    }

    /// The device memory to plan with, when `free` bytes are free.
    pub(crate) fn budget_within(&self, free: usize) -> usize {
        // Kernels load lazily and frameworks allocate temporaries, both after the pipeline has taken its share.
        let headroom = (free / 10).max(512 << 20).min(free / 2);
        self.budget.filter(|&budget| budget <= free).unwrap_or(free - headroom)
    }
}
