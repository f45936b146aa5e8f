//! Turns a layout and a pass into steps: what to copy where, and which earlier steps must have finished.
//!
//! Whoever runs the steps keeps three promises. A step's kernels follow its uploads and those of all earlier steps.
//! Its downloads follow its kernels and those of all earlier steps. Steps are counted as finished in order.

use crate::array::{Access, Kind, Spec};
use crate::layout::Layout;
use crate::pass::View;
use std::ops::Range;

/// Rows of one array, and their place in the device block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Transfer {
    pub array: usize,
    pub rows: Range<usize>,
    pub offset: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Step {
    /// The pass whose results the step handles.
    pub pass: u64,
    /// The piece to compute. Empty in a step that only copies.
    pub rows: Range<usize>,
    /// Addresses are offsets in the device block.
    pub views: Vec<Option<View>>,
    pub uploads: Vec<Transfer>,
    /// Uploads of a reduction's first contents, in place of what the host array holds now.
    pub restarts: Vec<Transfer>,
    pub downloads: Vec<Transfer>,
    /// Arrays whose results for this piece stay on the device.
    pub deferred: Vec<usize>,
    /// How many steps must have finished before the uploads start.
    pub upload_after: usize,
    /// How many steps must have finished before the kernels start.
    pub compute_after: usize,
}

/// One pass over the arrays.
#[derive(Clone, Copy)]
pub(crate) struct Schedule<'a> {
    pub specs: &'a [Spec],
    pub layout: &'a Layout,
    pub uses: &'a [Option<Access>],
    /// For each array, how many of its first rows are up to date on the device.
    pub loaded: &'a [usize],
    pub pass: u64,
    pub defer: bool,
    pub in_order: bool,
}

/// How far one array has come in a pass.
struct Cursor {
    loaded: usize,
    turns: usize,
    /// For each slot, how many steps must have finished before it is free.
    free_after: Vec<usize>,
}

impl<'a> Schedule<'a> {
    /// A step that uploads the whole arrays, a step for each piece, and a step that downloads the whole arrays.
    pub fn steps(self) -> impl Iterator<Item = Step> + Send + 'a {
        let mut cursors: Vec<_> = (self.loaded.iter().zip(&self.layout.places))
            .map(|(&loaded, place)| Cursor { loaded, turns: 0, free_after: vec![0; place.slots.len()] })
            .collect();
        let pieces = self.order().zip(1..).map(move |(piece, index)| self.piece(piece, index, &mut cursors));
        [self.opening()].into_iter().chain(pieces).chain([self.closing()])
    }

    /// What `loaded` is once every step has finished.
    pub fn loaded_after(&self) -> Vec<usize> {
        let after = |array: usize| {
            let (spec, resident) = (&self.specs[array], self.layout.places[array].resident_rows);
            match self.uses[array] {
                None => self.loaded[array],
                Some(Access::Read) if resident > 0 => (resident + spec.halo()).min(spec.rows),
                Some(_) => resident,
            }
        };
        (0..self.specs.len()).map(after).collect()
    }

    fn used(&self) -> impl Iterator<Item = (usize, &'a Spec, Access)> + use<'a> {
        let specs = self.specs;
        self.uses.iter().enumerate().filter_map(move |(array, access)| Some((array, &specs[array], (*access)?)))
    }

    /// Spreads the resident pieces evenly among the others, so that their kernels run while the others upload.
    /// The order is the same in every pass, which keeps floating-point reductions repeatable.
    fn order(&self) -> impl Iterator<Item = usize> + use<> {
        let pieces = self.layout.pieces();
        let inputs = self.specs.iter().zip(&self.layout.places).find(|(s, _)| s.is_split() && s.access.reads());
        let resident = match inputs {
            Some((_, place)) if !self.in_order => place.resident_rows.div_ceil(self.layout.piece_rows),
            _ => 0,
        };
        let resident_among = move |first: usize| (first as u128 * resident as u128 / pieces as u128) as usize;
        (0..pieces).map(move |turn| {
            let taken = resident_among(turn);
            if resident_among(turn + 1) > taken { taken } else { resident + turn - taken }
        })
    }

    fn opening(&self) -> Step {
        let mut step = Step { pass: self.pass, ..Step::default() };
        for (array, spec, access) in self.used().filter(|(_, spec, _)| !spec.is_split()) {
            let all = resident(self.specs, self.layout, array, 0..spec.rows);
            if spec.kind == Kind::Reduction && access.writes() {
                step.restarts.push(all);
            } else if self.loaded[array] < spec.rows {
                // Also when it is only written: no single piece answers for setting all of it.
                step.uploads.push(all);
            }
        }
        step
    }

    fn closing(&self) -> Step {
        let written = self.used().filter(|(_, spec, access)| !spec.is_split() && access.writes());
        let downloads = written.map(|(array, spec, _)| resident(self.specs, self.layout, array, 0..spec.rows));
        Step { pass: self.pass, downloads: downloads.collect(), ..Step::default() }
    }

    fn piece(&self, piece: usize, index: usize, cursors: &mut [Cursor]) -> Step {
        let start = piece * self.layout.piece_rows;
        let end = start + self.layout.piece_rows.min(self.layout.rows - start);
        let views = vec![None; self.specs.len()];
        let mut step = Step { pass: self.pass, rows: start..end, views, ..Step::default() };
        for (array, spec, access) in self.used() {
            let (place, cursor) = (&self.layout.places[array], &mut cursors[array]);
            if !spec.is_split() {
                step.views[array] = Some(View { address: place.resident_offset as u64, before: 0, after: 0 });
                continue;
            }
            let halo = if access.writes() { 0 } else { spec.halo() };
            let (before, after) = (halo.min(start), halo.min(spec.rows - end));
            let is_resident = end <= place.resident_rows;
            let offset = if is_resident {
                if access.reads() && cursor.loaded < end + after {
                    step.uploads.push(resident(self.specs, self.layout, array, cursor.loaded..end + after));
                    cursor.loaded = end + after;
                }
                place.resident_offset + start * spec.row_bytes
            } else {
                let slot = cursor.turns % place.slots.len();
                let free_after = std::mem::replace(&mut cursor.free_after[slot], index + 1);
                cursor.turns += 1;
                if access.reads() {
                    let offset = place.slots[slot] - before * spec.row_bytes;
                    step.uploads.push(Transfer { array, rows: start - before..end + after, offset });
                    step.upload_after = step.upload_after.max(free_after);
                } else {
                    step.compute_after = step.compute_after.max(free_after);
                }
                place.slots[slot]
            };
            step.views[array] = Some(View { address: offset as u64, before, after });
            if access.writes() {
                // Pieces that are not resident take their halo from the host, so it must have those rows.
                let in_their_halo = place.resident_rows < spec.rows && end + spec.halo() > place.resident_rows;
                if self.defer && is_resident && !in_their_halo {
                    step.deferred.push(array);
                } else {
                    step.downloads.push(Transfer { array, rows: start..end, offset });
                }
            }
        }
        step
    }
}

/// A transfer of rows to or from their lasting place on the device.
pub(crate) fn resident(specs: &[Spec], layout: &Layout, array: usize, rows: Range<usize>) -> Transfer {
    Transfer { array, offset: layout.places[array].resident_offset + rows.start * specs[array].row_bytes, rows }
}
