//! What a caller asks of a pass, and what the pass tells the caller.

use crate::{Access, Array};
use std::ops::Range;
use std::time::Duration;

/// How to run: which arrays, how often, and when results go to the host.
///
/// A pass that names no array uses each one as it was added. A pass that names some uses only those.
#[derive(Default)]
#[must_use]
pub struct Pass<'a> {
    pub(crate) request: Request,
    /// The pipeline that each named array belongs to.
    pub(crate) owners: Vec<u64>,
    pub(crate) progress: Option<Box<dyn FnMut(Progress) + 'a>>,
}

impl<'a> Pass<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    /// Kernels read `array`, with its halo.
    pub fn reads<T>(self, array: Array<T>) -> Self {
        self.uses(array, Access::Read)
    }

    /// Kernels set every element of `array` without reading it.
    pub fn writes<T>(self, array: Array<T>) -> Self {
        self.uses(array, Access::Write)
    }

    /// Kernels read and write `array`. They get no halo.
    pub fn updates<T>(self, array: Array<T>) -> Self {
        self.uses(array, Access::ReadWrite)
    }

    fn uses<T>(mut self, array: Array<T>, access: Access) -> Self {
        self.request.uses.push((array.index(), access));
        self.owners.push(array.owner);
        self
    }

    /// Runs the pass `times` times. Results that fit on the device are downloaded only after the last.
    pub fn repeat(mut self, times: usize) -> Self {
        self.request.passes = times;
        self
    }

    /// Leaves results that fit on the device there, until the host asks for them or a pass is not deferred.
    pub fn defer(mut self) -> Self {
        self.request.defer = true;
        self
    }

    /// Visits the pieces from first to last, as a prefix sum needs. Otherwise pieces that are on the device
    /// alternate with the others, so that the link never rests.
    pub fn in_order(mut self) -> Self {
        self.request.in_order = true;
        self
    }

    /// Calls `report` on this thread as pieces finish.
    pub fn on_progress(mut self, report: impl FnMut(Progress) + 'a) -> Self {
        self.progress = Some(Box::new(report));
        self
    }
}

/// The untyped form of a [`Pass`].
#[derive(Clone, Debug)]
pub struct Request {
    /// Array numbers and what kernels do with them. Empty means every array, as it was added.
    pub uses: Vec<(usize, Access)>,
    pub passes: usize,
    pub defer: bool,
    pub in_order: bool,
}

impl Default for Request {
    fn default() -> Self {
        Self { uses: Vec::new(), passes: 1, defer: false, in_order: false }
    }
}

/// One piece, ready for its kernels.
pub struct Launch<'a> {
    /// Counted from 1 over the life of the pipeline.
    pub pass: u64,
    pub rows: Range<usize>,
    /// By array number. `None` for an array that the pass does not use.
    pub views: &'a [Option<View>],
}

/// Where one array's share of a piece lies on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// The piece's own first row.
    pub address: u64,
    /// Halo rows in front of `address`.
    pub before: usize,
    /// Halo rows behind the piece's last row.
    pub after: usize,
}

/// How far the current pass has come. Only finished pieces count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Counted from 1 over the life of the pipeline.
    pub pass: u64,
    pub rows_done: usize,
    pub rows: usize,
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
}

/// What one call moved, and the memory that the pipeline used for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
    /// The part of both that went through staging buffers.
    pub staged_bytes: u64,
    pub elapsed: Duration,
    /// The part of `elapsed` spent allocating and pinning.
    pub setup: Duration,
    /// Pieces in each pass.
    pub pieces: usize,
    pub piece_rows: usize,
    pub device_bytes: usize,
    /// The part of the arrays that stays on the device between passes.
    pub resident_bytes: usize,
    /// Host memory that the pipeline has pinned.
    pub pinned_bytes: usize,
}
