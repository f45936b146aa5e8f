//! Follows the lines of one function through an edit, without its source.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::names::Routine;

/// Beyond this many possible pairs, lines are matched by their numbers alone.
const MOST_PAIRS: usize = 1 << 20;

/// How much each sign counts that an old and a new line are the same.
const PAIRED: u32 = 4;
const SAME_BYTES: u32 = 5;
const SAME_SHIFT: u32 = 4;

/// What was allocated through one line.
#[derive(Default)]
pub(super) struct Line<'a> {
    pub bytes: u64,
    /// `None` where the line itself allocates.
    pub callees: BTreeSet<Option<Routine<'a>>>,
}

pub(super) type Lines<'a> = BTreeMap<u64, Line<'a>>;

/// The best run of pairs that ends with one pair.
#[derive(Clone, Copy, Default)]
struct Chain {
    score: u32,
    last: Option<(usize, usize)>,
}

/// Maps old line numbers to new ones. An edit keeps the lines' order, moves neighbours by the same distance, and
/// leaves most of their bytes as they were. A line that is left out has gone.
pub(super) fn align<'a>(old: &Lines<'a>, new: &Lines<'a>) -> HashMap<u64, u64> {
    let (old, new) = (Vec::from_iter(old), Vec::from_iter(new));
    if old.len() * new.len() > MOST_PAIRS {
        return old.iter().map(|&(&number, _)| (number, number)).collect();
    }
    let shift = |from: usize, to: usize| new[to].0.wrapping_sub(*old[from].0);
    let alike = |from: usize, to: usize| shift(from, to) == 0 || !old[from].1.callees.is_disjoint(&new[to].1.callees);
    if old.len() == new.len() && (0..old.len()).all(|at| shift(at, at) == shift(0, 0) && alike(at, at)) {
        return old.iter().zip(&new).map(|(from, to)| (*from.0, *to.0)).collect();
    }

    let better = |a: Chain, b: Chain| if b.score > a.score { b } else { a };
    let mut before = vec![None; old.len() * new.len()];
    let mut by_shift = HashMap::from([(0, Chain::default())]);
    // `above[to]` is the best chain among the old lines so far and the new lines before `to`.
    let mut above = vec![Chain::default(); new.len() + 1];
    for from in 0..old.len() {
        let mut row = vec![Chain::default(); new.len() + 1];
        for to in 0..new.len() {
            row[to + 1] = better(row[to], above[to + 1]);
            if alike(from, to) {
                let in_step =
                    by_shift.get(&shift(from, to)).map(|&chain| Chain { score: chain.score + SAME_SHIFT, ..chain });
                let start = better(above[to], in_step.unwrap_or_default());
                let same_bytes = if old[from].1.bytes == new[to].1.bytes { SAME_BYTES } else { 0 };
                let chain = Chain { score: start.score + PAIRED + same_bytes, last: Some((from, to)) };
                before[from * new.len() + to] = start.last;
                by_shift.insert(shift(from, to), chain);
                row[to + 1] = better(row[to + 1], chain);
            }
        }
        above = row;
    }
    let pairs = std::iter::successors(above[new.len()].last, |&(from, to)| before[from * new.len() + to]);
    pairs.map(|(from, to)| (*old[from].0, *new[to].0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(old: &[(u64, u64)], new: &[(u64, u64)]) -> Vec<(u64, u64)> {
        let [old, new] = [old, new].map(|lines| {
            lines.iter().map(|&(number, bytes)| (number, Line { bytes, callees: [None].into() })).collect()
        });
        BTreeMap::from_iter(align(&old, &new)).into_iter().collect()
    }

    #[test]
    fn lines_that_move_together_stay_paired_whatever_their_bytes() {
        let moved = pairs(&[(10, 1), (11, 2), (12, 4)], &[(11, 2), (12, 4), (13, 8)]);
        assert_eq!(moved, [(10, 11), (11, 12), (12, 13)]);
    }

    #[test]
    fn an_inserted_line_does_not_take_the_place_of_the_one_it_pushed_down() {
        assert_eq!(pairs(&[(10, 1), (11, 2)], &[(10, 1), (11, 9), (12, 2)]), [(10, 10), (11, 12)]);
    }

    #[test]
    fn a_deleted_line_is_left_out() {
        assert_eq!(
            pairs(&[(10, 1), (11, 9), (12, 2), (20, 3)], &[(10, 1), (11, 2), (19, 7)]),
            [(10, 10), (12, 11), (20, 19)]
        );
    }

    #[test]
    fn unedited_code_keeps_its_numbers_when_the_bytes_change() {
        let kept = pairs(&[(10, 1), (12, 2), (17, 4)], &[(10, 2), (12, 4), (17, 8), (30, 5)]);
        assert_eq!(kept, [(10, 10), (12, 12), (17, 17)]);
    }
}
