//! How much slower a recorded job would train under `--spill`, on a card that is too small for it.
//!
//! A step takes longer by the time that the spilled bytes spend on the link. How often they cross it depends on the
//! order in which kernels use them, which no trace shows. So that is taken from measured jobs, and the answer is a range.
//! `docs/measurements.md` works their figures out.

use serde::Serialize;
use vramscope_analysis::summary::Pace;

use crate::batch_scale::BatchScale;
use crate::machine::{Gpu, PCIE_5_BYTES_PER_SECOND};
use crate::workload::Workload;

/// What each spilled byte costs a training step, in crossings of the link. It goes out and comes back, so two is the
/// least. The measured jobs took 3.1 to 3.5, with the remapping, and the rest is for jobs that page less well.
const CROSSINGS: Range = Range { low: 2.0, high: 5.0 };

/// Of a copy on PCIe 5 with 16 lanes.
const COPIED_BYTES_PER_SECOND: f64 = 52e9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Slowdown {
    /// Always true.
    pub is_estimate: bool,
    pub added_seconds_per_step: Range,
    /// Unknown if the trace does not show how long the planned job's step takes when it fits.
    pub recorded_step_seconds: Option<f64>,
    /// The whole step, as a multiple of that.
    pub times_recorded_step: Option<Range>,
}

/// Why there is no forecast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoSlowdown {
    NoTrace,
    /// The trace does not show how much would spill.
    NeedUnknown,
    /// Nor does it show how often the job goes over its data.
    NoTrainingSteps,
    /// The card reaches RAM over NVLink.
    LinkNotMeasured,
}

impl Range {
    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { low: change(self.low), high: change(self.high) }
    }
}

impl Slowdown {
    /// For a job of which `spilled_bytes` would be in RAM.
    pub(super) fn under_spill(workload: &Workload, gpu: &Gpu, spilled_bytes: u64) -> Result<Self, NoSlowdown> {
        let recorded = workload.recorded.as_ref().ok_or(NoSlowdown::NoTrace)?;
        if recorded.hides_the_need() || recorded.takes_what_is_free() {
            return Err(NoSlowdown::NeedUnknown);
        }
        if gpu.card.is_some_and(|card| card.nvlink_to_host) {
            return Err(NoSlowdown::LinkNotMeasured);
        }
        let is_as_recorded =
            workload.batch_scale.is_none_or(|scale| scale == BatchScale::SAME) && workload.copies() == 1;
        let step_seconds = match recorded.pace {
            Pace::NoSteps => return Err(NoSlowdown::NoTrainingSteps),
            Pace::Timed { step_seconds } if is_as_recorded => Some(step_seconds),
            Pace::Timed { .. } | Pace::Untimed => None,
        };
        Ok(Self::of(spilled_bytes, times_slower_than_pcie_5(gpu), step_seconds))
    }

    fn of(spilled_bytes: u64, link_factor: f64, step_seconds: Option<f64>) -> Self {
        let crossing_seconds = spilled_bytes as f64 / COPIED_BYTES_PER_SECOND * link_factor;
        let added = CROSSINGS.map(|count| count * crossing_seconds);
        Self {
            is_estimate: true,
            added_seconds_per_step: added,
            recorded_step_seconds: step_seconds,
            times_recorded_step: step_seconds.map(|step| added.map(|added| (step + added) / step)),
        }
    }
}

/// By their rated speeds.
pub(super) fn times_slower_than_pcie_5(gpu: &Gpu) -> f64 {
    PCIE_5_BYTES_PER_SECOND as f64 / gpu.link_bytes_per_second() as f64
}

#[cfg(test)]
mod tests {
    use vramscope_model::size::GIB;

    use super::*;

    /// The GiB that spilled, and the seconds of a step without a limit and with it, on an H200.
    const MEASURED: [(f64, f64, f64); 4] =
        [(2.6, 0.0341, 0.219), (2.5, 0.0358, 0.196), (2.7, 0.0379, 0.216), (7.4, 0.124, 0.636)];

    #[test]
    fn each_measured_job_is_well_inside_its_range() {
        for (spilled_gib, in_core, spilling) in MEASURED {
            let forecast = Slowdown::of((spilled_gib * GIB as f64) as u64, 1.0, Some(in_core));
            let (Range { low, high }, measured) = (forecast.times_recorded_step.unwrap(), spilling / in_core);
            assert!(low * 1.15 < measured && measured < high / 1.15, "{measured} against {low} to {high}");
        }
    }

    #[test]
    fn a_slower_link_adds_time_in_proportion() {
        let factor = |card| times_slower_than_pcie_5(&Gpu::parse(card).unwrap().0);
        assert_eq!(["h200", "4090", "t4"].map(factor).map(f64::round), [1.0, 2.0, 4.0]);
        let added = |factor| Slowdown::of(GIB, factor, None).added_seconds_per_step;
        assert_eq!(added(4.0), added(1.0).map(|seconds| 4.0 * seconds));
    }
}
