//! Divides the device budget: the size of a piece, and the rows that stay on the device.
//!
//! The first rows of a split array are resident: they lie side by side, so neighbours serve as each other's halo.
//! Its other rows take turns in a small ring of slots.

use crate::array::Spec;

/// What `cuMemAlloc` guarantees, and so what kernels with vector loads assume.
pub(crate) const ALIGNMENT: usize = 256;
/// One each for upload, compute and download, and one to absorb the delay between them.
const SLOTS: usize = 4;
/// Bytes an array, on average. A copy has a fixed cost of a few microseconds, which 16 MiB hides.
const BEST_COPY: usize = 16 << 20;
const SMALL_COPY: usize = 1 << 20;
/// Bytes of all arrays together: enough staging jobs for every copy thread.
const BEST_PIECE: usize = 128 << 20;
/// Nothing overlaps the first upload or the last download, so each must be a small share of the pass.
const FEWEST_PIECES: usize = 32;
/// Slots displace resident rows, so they get an eighth of the budget unless that makes copies small.
const SLOT_SHARE: usize = 8;

/// Where one array lies in the device block.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub resident_rows: usize,
    pub resident_offset: usize,
    /// For each slot, the offset of a piece's own first row. There is room for the halo on both sides.
    pub slots: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub rows: usize,
    pub piece_rows: usize,
    pub places: Vec<Place>,
    pub bytes: usize,
}

/// The choices from which a layout follows.
#[derive(Clone, Copy)]
struct Choice {
    piece_rows: usize,
    slots: usize,
    /// Resident rows of each array that is read.
    read_rows: usize,
    /// Resident rows of each array that is only written.
    written_rows: usize,
}

impl Layout {
    /// The best layout within `budget` bytes, or else the least budget that has one.
    pub fn plan(specs: &[Spec], budget: usize, piece_rows: Option<usize>) -> Result<Layout, usize> {
        let rows = specs.iter().find(|spec| spec.is_split()).map_or(0, |spec| spec.rows);
        let size = |choice| Layout::place(specs, rows, choice).bytes;
        let streamed = |piece_rows, slots| Choice { piece_rows, slots, read_rows: 0, written_rows: 0 };
        let sizes = PieceSizes::new(specs, rows);
        let wanted = piece_rows.unwrap_or_else(|| sizes.aligned(sizes.best)).clamp(1, rows.max(1));

        let everything = Choice { piece_rows: wanted, slots: 0, read_rows: rows, written_rows: rows };
        if size(everything) <= budget {
            return Ok(Layout::place(specs, rows, everything));
        }
        let Some(slots) = (1..=SLOTS).rev().find(|&slots| size(streamed(1, slots)) <= budget) else {
            return Err(size(streamed(1, 1)).min(size(everything)));
        };

        let rows_within = |bytes| largest(wanted, |piece_rows| size(streamed(piece_rows, slots)) <= bytes);
        let mut fitting = rows_within(budget);
        if piece_rows.is_none() {
            let fixed = size(streamed(0, slots));
            fitting = fitting.min(rows_within(fixed + (budget - fixed) / SLOT_SHARE).max(sizes.small));
        }
        let piece_rows = if fitting < wanted { sizes.aligned(fitting) } else { wanted };

        // A resident input saves an upload in every pass. A resident output saves at most a download, which runs
        // beside the uploads anyway, so outputs get what is left.
        let resident_rows = |with: &dyn Fn(usize) -> Choice| {
            if size(with(rows)) <= budget {
                return rows;
            }
            piece_rows * largest((rows - 1) / piece_rows, |pieces| size(with(pieces * piece_rows)) <= budget)
        };
        let mut choice = streamed(piece_rows, slots);
        choice.read_rows = resident_rows(&|read_rows| Choice { read_rows, ..choice });
        if choice.read_rows == rows {
            choice.written_rows = resident_rows(&|written_rows| Choice { written_rows, ..choice });
        }
        Ok(Layout::place(specs, rows, choice))
    }

    fn place(specs: &[Spec], rows: usize, choice: Choice) -> Layout {
        let mut end = 0usize;
        let mut take = |bytes: usize| {
            let offset = end;
            end = end.saturating_add(bytes.next_multiple_of(ALIGNMENT));
            offset
        };
        let mut places = Vec::with_capacity(specs.len());
        for spec in specs {
            let with_halo = |own: usize| own.saturating_add(spec.halo()).min(spec.rows) * spec.row_bytes;
            let resident_rows = match (spec.is_split(), spec.access.reads()) {
                (false, _) => spec.rows,
                (true, true) => choice.read_rows,
                (true, false) => choice.written_rows,
            };
            let resident_offset = take(if resident_rows == 0 { 0 } else { with_halo(resident_rows) });
            let slots = if resident_rows < spec.rows { choice.slots } else { 0 };
            let slots = (0..slots).map(|_| {
                take(with_halo(0));
                take(with_halo(choice.piece_rows))
            });
            places.push(Place { resident_rows, resident_offset, slots: slots.collect() });
        }
        Layout { rows, piece_rows: choice.piece_rows, places, bytes: end }
    }

    pub fn pieces(&self) -> usize {
        self.rows.div_ceil(self.piece_rows)
    }

    pub fn resident_bytes(&self, specs: &[Spec]) -> usize {
        specs.iter().zip(&self.places).map(|(spec, place)| place.resident_rows * spec.row_bytes).sum()
    }
}

/// Piece sizes, in rows, that suit these arrays.
struct PieceSizes {
    best: usize,
    small: usize,
    /// Pieces of a multiple of this many rows start on an aligned address in every array.
    step: usize,
}

impl PieceSizes {
    fn new(specs: &[Spec], rows: usize) -> Self {
        let widths = || specs.iter().filter(|spec| spec.is_split() && spec.row_bytes > 0).map(|spec| spec.row_bytes);
        let arrays = widths().count().max(1);
        let row_bytes = widths().fold(0, usize::saturating_add).max(1);
        let small = (arrays * SMALL_COPY / row_bytes).max(1);
        let best = ((arrays * BEST_COPY).max(BEST_PIECE) / row_bytes).min(rows / FEWEST_PIECES).max(small);
        let step = widths().map(|bytes| ALIGNMENT >> bytes.trailing_zeros().min(ALIGNMENT.ilog2())).max();
        Self { best, small, step: step.unwrap_or(1) }
    }

    fn aligned(&self, rows: usize) -> usize {
        if rows >= self.step { rows - rows % self.step } else { 1 << rows.ilog2() }
    }
}

/// The largest number up to `most` that fits, or 0. Whatever lies below a number that fits must fit too.
fn largest(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, most);
    while low < high {
        let middle = low + (high - low).div_ceil(2);
        if fits(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    low
}
