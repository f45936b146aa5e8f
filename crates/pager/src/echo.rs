//! Finds the earlier launch that a new one repeats: its echo. What followed the echo is expected to follow again.
//!
//! Addresses cannot be compared, since a pool may put this step's arrays elsewhere than the last step's. Kernels alone
//! are not enough either, since every layer of a network launches the same ones. What tells layer 7 from layer 8 is the
//! data that outlives a step, such as its weights. So a launch *fits* an earlier one if the kernel is the same, and
//! each of its regions that existed back then was used back then.
//!
//! A kernel's unused parameters often hold stale pointers, which differ from step to step. So a place that has fitted for
//! long is trusted, and is not given up for a few launches that do not fit it.

use rustc_hash::FxHashMap;
use vramscope_model::work::Kernel;

use crate::history::{History, RegionId, Time, UseId};

// These bound the work for one launch of a program that never repeats itself.
const MOST_REGIONS_SEARCHED: usize = 3;
const MOST_USES_SEARCHED: usize = 96;
const MOST_LAUNCHES_COMPARED: u64 = 32;
const MOST_LAUNCHES_SKIPPED: u64 = 8;

/// More than any run-up that is compared, so a place that is fully trusted outlasts a few misfits.
const MOST_TRUST: u64 = 4 * MOST_LAUNCHES_COMPARED;
const TRUST_LOST_BY_A_MISFIT: u64 = 8;

/// How quickly the trust in forecasts follows the last few launches.
const WEIGHT_OF_A_LAUNCH: f64 = 1.0 / 32.0;

/// A region of the new launch.
#[derive(Clone, Copy)]
pub struct Operand {
    pub region: RegionId,
    pub last_use: Option<UseId>,
}

#[derive(Default)]
pub struct Echoes {
    /// The launch that the next one is expected to repeat.
    expected: Option<Time>,
    /// How long a run-up another place must have, to be taken instead.
    trust: u64,
    last_launches: FxHashMap<Kernel, Time>,
    /// The share of recent launches that repeated another launch than the expected one.
    surprises: f64,
}

impl Echoes {
    pub fn expected(&self) -> Option<Time> {
        self.expected
    }

    /// From 1 for a program that repeats itself exactly, to 0 for one that uses its data in a random order.
    pub fn regularity(&self) -> f64 {
        1.0 - self.surprises
    }

    /// Finds the echo of the launch that is about to be recorded. `operands` has the oldest region first.
    pub fn follow(&mut self, history: &History, kernel: Kernel, operands: &[Operand]) -> Option<Time> {
        let search = Search { history, kernel, operands };
        let last_launch_of_kernel = self.last_launches.insert(kernel, history.now());

        self.surprises *= 1.0 - WEIGHT_OF_A_LAUNCH;
        let fit = self.expected.map_or(Fit::OtherKernel, |expected| search.fit(expected));
        self.weigh_trust(fit, history.now());
        let echo = if fit == Fit::Exact {
            self.expected
        } else if let Some((run_up, found)) = search.best_fit().filter(|&(run_up, _)| run_up >= self.trust) {
            self.surprises += WEIGHT_OF_A_LAUNCH;
            self.trust = run_up;
            Some(found)
        } else {
            // With no trust, this data is new to this kernel, as in a program's first step. The layer before is then the
            // best guide.
            search.same_kernel_soon_after(self.expected).or(last_launch_of_kernel)
        };
        // A library may pick another kernel for a slightly different shape, so one stranger does not lose the place.
        self.expected = echo.or(self.expected).map(|time| time + 1);
        echo
    }

    fn weigh_trust(&mut self, fit: Fit, now: Time) {
        // A launch that is made many times in a row fits the one before it, which says nothing of what comes after.
        let period = self.expected.map_or(0, |expected| now.saturating_sub(expected));
        self.trust = match fit {
            Fit::Exact => (self.trust + 1).min(MOST_TRUST).min(period),
            Fit::Loose => self.trust,
            Fit::OtherData => self.trust.saturating_sub(TRUST_LOST_BY_A_MISFIT),
            Fit::OtherKernel => 0,
        };
    }
}

struct Search<'a> {
    history: &'a History,
    kernel: Kernel,
    operands: &'a [Operand],
}

impl Search<'_> {
    fn fit(&self, earlier: Time) -> Fit {
        fit(self.history, earlier, self.kernel, self.operands.iter().map(|operand| operand.region))
    }

    /// Of the earlier launches that fit, the one whose run-up was most like this one's, after that run-up's length. A
    /// tie goes to the latest.
    fn best_fit(&self) -> Option<(u64, Time)> {
        let mut best = None;
        for operand in self.operands.iter().take(MOST_REGIONS_SEARCHED) {
            for earlier in self.history.back_from(operand.last_use).take(MOST_USES_SEARCHED) {
                if self.fit(earlier.time) == Fit::Exact {
                    best = best.max(Some((self.shared_run_up(earlier.time), earlier.time)));
                }
            }
        }
        best
    }

    /// How many of the launches just before this one fit those just before `earlier`.
    fn shared_run_up(&self, earlier: Time) -> u64 {
        let history = self.history;
        let fits_at = |back: &u64| match history.launch(history.now() - back) {
            Some(recent) => {
                let regions = history.uses_of(recent).map(|(_, recent_use)| recent_use.region);
                matches!(fit(history, earlier - back, recent.kernel, regions), Fit::Exact | Fit::Loose)
            }
            None => false,
        };
        (1..=MOST_LAUNCHES_COMPARED.min(earlier)).take_while(fits_at).count() as u64
    }

    fn same_kernel_soon_after(&self, expected: Option<Time>) -> Option<Time> {
        let has_same_kernel = |time: &Time| self.history.launch(*time).is_some_and(|past| past.kernel == self.kernel);
        (expected?..expected? + MOST_LAUNCHES_SKIPPED).find(has_same_kernel)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Exact,
    /// Of the regions that existed then, at least half were used then.
    Loose,
    OtherData,
    OtherKernel,
}

/// `regions` are in rising order, as the uses of a launch are, so one pass over each is enough.
fn fit(history: &History, earlier: Time, kernel: Kernel, regions: impl Iterator<Item = RegionId>) -> Fit {
    let Some(past) = history.launch(earlier).filter(|past| past.kernel == kernel) else { return Fit::OtherKernel };
    let mut used_then = history.uses_of(past).map(|(_, past_use)| past_use.region).peekable();
    let (mut shared, mut strays) = (0, 0);
    for region in regions.take_while(|&region| region < past.regions_made) {
        while used_then.next_if(|&used| used < region).is_some() {}
        if used_then.peek() == Some(&region) {
            shared += 1;
        } else {
            strays += 1;
        }
    }
    if strays == 0 {
        Fit::Exact
    } else if strays <= shared {
        Fit::Loose
    } else {
        Fit::OtherData
    }
}

/// The use in `echo` that the operand at `index` repeats. Arrays are made in the same order in every step, so the
/// oldest operand of one launch plays the part of the oldest of the other.
pub fn counterpart(history: &History, echo: Time, operands: &[Operand], index: usize) -> Option<UseId> {
    let past = history.launch(echo)?;
    if past.uses.end - past.uses.start == operands.len() as u64 {
        return Some(past.uses.start + index as u64);
    }
    let same_region = history.uses_of(past).find(|(_, past_use)| past_use.region == operands[index].region);
    same_region.map(|(id, _)| id)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAYERS: u64 = 100;

    /// Launches one kernel on each list of regions, which all exist from the start. Returns how far back each echo is.
    fn distances(launches: impl Iterator<Item = Vec<RegionId>>) -> Vec<Option<Time>> {
        let (mut history, mut echoes) = (History::default(), Echoes::default());
        let mut last_uses = FxHashMap::default();
        let mut distances = Vec::new();
        for regions in launches {
            let to_operand = |&region: &RegionId| Operand { region, last_use: last_uses.get(&region).copied() };
            let operands: Vec<Operand> = regions.iter().map(to_operand).collect();
            distances.push(echoes.follow(&history, Kernel(1), &operands).map(|echo| history.now() - echo));
            history.begin_launch(Kernel(1), 0, RegionId::MAX);
            for Operand { region, last_use } in operands {
                last_uses.insert(region, history.add_use(region, last_use));
            }
        }
        distances
    }

    #[test]
    fn a_stale_pointer_that_stays_for_many_launches_does_not_lose_the_place() {
        let step = || (0..LAYERS).flat_map(|layer| [vec![layer], vec![layer]]);
        let with_stale_pointer = step().map(|regions| vec![regions[0], LAYERS]);
        let found = distances(step().chain(step()).chain(with_stale_pointer));
        assert_eq!(found[4 * LAYERS as usize..], [Some(2 * LAYERS); 2 * LAYERS as usize]);
    }

    #[test]
    fn a_program_that_really_changes_is_followed_after_a_few_launches() {
        let rounds = |period: u64| (0..6 * LAYERS).map(move |launch| vec![launch % period]);
        let found = distances(rounds(LAYERS).chain(rounds(7)));
        assert!(found[6 * LAYERS as usize + 50..].iter().all(|distance| distance.is_some_and(|back| back < LAYERS)));
    }
}
