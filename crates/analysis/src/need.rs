//! The search for the smallest GPU that a command succeeds on.

use serde::Serialize;

use crate::size::MIB;
use crate::summary::{Cause, Outcome, Part, Summary};

/// Limits are multiples of the driver's block size.
const STEP: u64 = 2 * MIB;
/// The answer is at most 2% above a limit that failed.
const PRECISION: f64 = 1.02;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Succeeded,
    OutOfMemory,
    /// It failed, though the GPU refused it nothing.
    OtherFailure,
    /// It succeeded, but used no GPU or escaped the hook.
    Unmeasured,
}

#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub limit_bytes: Option<u64>,
    pub verdict: Verdict,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub duration_ms: u64,
    pub peak_bytes: u64,
    /// The context, which no program can do without.
    #[serde(skip)]
    pub fixed_bytes: u64,
    #[serde(skip)]
    pub card_bytes: Option<u64>,
    #[serde(skip)]
    pub used_managed_memory: bool,
}

impl Trial {
    pub fn judge(limit_bytes: Option<u64>, summary: &Summary) -> Self {
        let on_gpu = summary
            .findings
            .iter()
            .filter(|finding| !matches!(finding.cause, Some(Cause::AddressSpaceLimit | Cause::HostMemory)));
        let outcome = on_gpu.filter_map(|finding| Some(finding.out_of_memory.as_ref()?.outcome)).min();
        let verdict = match (summary.succeeded(), outcome) {
            (_, Some(Outcome::Unnoticed)) | (false, Some(_)) => Verdict::OutOfMemory,
            (false, None) => Verdict::OtherFailure,
            // A program that falls back to the CPU has not succeeded on a GPU of this size.
            (true, Some(_)) if summary.usages().all(|(_, usage)| usage.allocation_count == Some(0)) => {
                Verdict::OutOfMemory
            }
            (true, _) if summary.devices.is_empty() || !summary.complete => Verdict::Unmeasured,
            (true, _) => Verdict::Succeeded,
        };
        let contexts = summary.usages().map(|(_, usage)| usage.at_peak.bytes(Part::Context));
        Self {
            limit_bytes,
            verdict,
            exit_code: summary.exit_code,
            signal: summary.signal,
            duration_ms: summary.duration_ms,
            peak_bytes: summary.highest_device_peak().unwrap_or(0),
            fixed_bytes: contexts.min().unwrap_or(0),
            card_bytes: summary.devices.iter().filter_map(|device| device.total_bytes).max(),
            used_managed_memory: summary.processes.iter().any(|process| process.host.peak_managed_bytes > Some(0)),
        }
    }

    fn succeeded(&self) -> bool {
        self.verdict == Verdict::Succeeded
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    /// The smallest limit that it succeeded under. Unknown if it fails for other reasons.
    pub need_bytes: Option<u64>,
    /// The largest limit below that which it failed under.
    pub failed_at_bytes: Option<u64>,
    /// Its peak with no limit.
    pub peak_bytes: Option<u64>,
    /// On small GPUs it gave up by itself, before any request was refused.
    pub checks_for_itself: bool,
    /// That memory escapes the limit, and is not in the answer.
    pub used_managed_memory: bool,
    pub runs: Vec<Trial>,
}

#[derive(Default)]
pub struct Search {
    pub trials: Vec<Trial>,
}

impl Search {
    pub fn add(&mut self, trial: Trial) {
        self.trials.push(trial);
    }

    /// The smallest limit that it succeeded under.
    fn high(&self) -> Option<u64> {
        self.trials.iter().filter(|trial| trial.succeeded()).filter_map(|trial| trial.limit_bytes).min()
    }

    fn low(&self) -> Option<u64> {
        let failures = self.trials.iter().filter(|trial| !trial.succeeded()).filter_map(|trial| trial.limit_bytes);
        failures.filter(|&limit| self.high().is_none_or(|high| limit < high)).max()
    }

    /// The first failure with no refusal is followed by a run that worked before. If that fails too, the command
    /// is broken or flaky, and its failures say nothing about memory.
    fn control(&self) -> Option<Option<&Trial>> {
        let doubted = self.trials.iter().position(|trial| trial.verdict == Verdict::OtherFailure)?;
        Some(self.trials.get(doubted + 1))
    }

    fn is_hopeless(&self) -> bool {
        self.trials.first().is_some_and(|first| !first.succeeded())
            || self.control().flatten().is_some_and(|control| !control.succeeded())
    }

    /// The limit for the next run, which is none for the first. `None` when the search is over.
    pub fn next_limit(&self) -> Option<Option<u64>> {
        let Some(first) = self.trials.first() else { return Some(None) };
        if self.is_hopeless() {
            return None;
        }
        if let Some(None) = self.control() {
            return Some(self.high());
        }
        let peak = first.peak_bytes.next_multiple_of(STEP).max(2 * STEP);
        let just_below = |limit: u64| ((limit as f64 / PRECISION) as u64).next_multiple_of(STEP).min(limit - STEP);
        let limit = match (self.low(), self.high()) {
            // Most programs need their peak, which two more runs then show.
            (None, None) => just_below(peak),
            (Some(low), None) if low < peak => peak,
            // It wants more free than it takes. The gap widens at each try.
            (Some(low), None) => {
                let card = first.card_bytes.filter(|&card| low < card)?;
                (low + (3 * (low - peak)).max(peak / 20)).next_multiple_of(STEP).min(card)
            }
            (low, Some(high)) => {
                let low = low.unwrap_or(first.fixed_bytes).max(STEP);
                if low >= just_below(high) {
                    return None;
                }
                ((low as f64 * high as f64).sqrt() as u64 / STEP * STEP)
                    .clamp(low + STEP, just_below(high).max(low + STEP))
            }
        };
        Some(Some(limit))
    }

    pub fn answer(&self) -> Answer {
        let need_bytes = self.high().filter(|_| !self.is_hopeless());
        Answer {
            need_bytes,
            failed_at_bytes: need_bytes.and(self.low()),
            peak_bytes: self.trials.first().filter(|first| first.succeeded()).map(|first| first.peak_bytes),
            checks_for_itself: need_bytes.is_some() && self.control().is_some(),
            used_managed_memory: self.trials.iter().any(|trial| trial.used_managed_memory),
            runs: self.trials.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::size::GIB;

    const CARD: u64 = 80 * GIB;

    fn search(peak_bytes: u64, verdict: impl Fn(usize, u64) -> Verdict) -> Answer {
        let mut search = Search::default();
        while let Some(limit_bytes) = search.next_limit() {
            assert!(search.trials.len() < 20);
            search.add(Trial {
                limit_bytes,
                verdict: verdict(search.trials.len(), limit_bytes.unwrap_or(CARD)),
                exit_code: None,
                signal: None,
                duration_ms: 0,
                peak_bytes,
                fixed_bytes: 104 * MIB,
                card_bytes: Some(CARD),
                used_managed_memory: false,
            });
        }
        search.answer()
    }

    fn needing(need: u64, failure: Verdict) -> impl Fn(usize, u64) -> Verdict {
        move |_, limit| if limit >= need { Verdict::Succeeded } else { failure }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn finds_any_need_to_two_percent(need in 518 * MIB..CARD, peak in 518 * MIB..CARD) {
            let answer = search(peak, needing(need, Verdict::OutOfMemory));
            prop_assert!((need..=need + need / 50).contains(&answer.need_bytes.unwrap()));
            prop_assert!(peak < need || answer.runs.len() <= 12, "{} runs", answer.runs.len());
        }
    }

    #[test]
    fn a_program_that_needs_its_peak_takes_three_runs() {
        let answer = search(7 * GIB, needing(7 * GIB, Verdict::OutOfMemory));
        assert_eq!((answer.need_bytes, answer.runs.len()), (Some(7 * GIB), 3));
    }

    #[test]
    fn other_failures_count_only_if_the_command_still_works() {
        let choosy = search(60 * GIB, needing(3 * GIB, Verdict::OtherFailure));
        assert!(choosy.checks_for_itself && choosy.need_bytes.unwrap() <= 3 * GIB + 62 * MIB);
        let broken = search(60 * GIB, |run, _| if run < 2 { Verdict::Succeeded } else { Verdict::OtherFailure });
        assert_eq!((broken.need_bytes, broken.runs.len()), (None, 4));
    }
}
