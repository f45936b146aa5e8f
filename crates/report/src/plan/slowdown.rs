//! Words for what `--spill` would cost in time.

use vramscope_plan::{NoSlowdown, Plan, Range, Slowdown};

use super::wording::{at_least, seconds};

/// What was measured, for a job that has no forecast of its own.
const MEASURED: &str = "On PCIe 5, PyTorch and CuPy jobs of 1.3 to 1.6 times the card's size ran 2 to 8 times slower.";

pub(super) fn sentences(
    plan: &Plan,
    slowdown: Option<Slowdown>,
    reason: Option<NoSlowdown>,
    link_factor: f64,
) -> String {
    let cost = match slowdown {
        Some(slowdown) => forecast(plan, &slowdown),
        None => no_forecast(reason.unwrap_or(NoSlowdown::NoTrace)),
    };
    match link(plan, link_factor) {
        Some(link) if slowdown.is_some() && plan.machine.gpu.card.is_some() => {
            format!("{cost} {link}, which the estimate includes.")
        }
        Some(link) => format!("{cost} {link}."),
        None => cost,
    }
}

fn forecast(plan: &Plan, slowdown: &Slowdown) -> String {
    let at_least = at_least(plan);
    let added = format!("each training step takes {at_least}{} s longer", range(slowdown.added_seconds_per_step));
    let multiple = match (slowdown.times_recorded_step, slowdown.recorded_step_seconds) {
        (Some(times), Some(step)) => {
            format!(", which makes it {at_least}{} times the recorded {}", range(times), seconds(step))
        }
        _ => String::new(),
    };
    // Without expandable segments, idle cache pushes more tensors into RAM.
    let given = if plan.environment.is_empty() { "" } else { "with the setting above, " };
    format!("Estimate: {given}{added}{multiple}. That is scaled from two models that were measured on PCIe 5.")
}

fn no_forecast(reason: NoSlowdown) -> String {
    let why = match reason {
        NoSlowdown::NoTrace => return MEASURED.into(),
        NoSlowdown::NeedUnknown => "the trace does not show how much would spill",
        NoSlowdown::NoTrainingSteps => {
            "the trace has no PyTorch training steps to show how often it goes over its data"
        }
        NoSlowdown::LinkNotMeasured => "spilling over NVLink has not been measured",
    };
    format!("How much slower this job would be is unknown, as {why}. {MEASURED}")
}

/// How the card's link compares with the one that was measured. `None` if it is no slower.
fn link(plan: &Plan, times_slower_than_pcie_5: f64) -> Option<String> {
    if plan.machine.gpu.card.is_none() {
        Some(
            "PCIe 4 takes twice as long, and PCIe 3 four times. This card's link is not known, so it counts as PCIe 5"
                .into(),
        )
    } else if times_slower_than_pcie_5 >= 1.5 {
        Some(format!("This card's link takes {times_slower_than_pcie_5:.0} times as long as PCIe 5"))
    } else {
        None
    }
}

fn range(range: Range) -> String {
    format!("{} to {}", two_digits(range.low), two_digits(range.high))
}

/// That is all that an estimate has.
fn two_digits(value: f64) -> String {
    match value {
        ..0.995 => format!("{value:.2}"),
        ..9.95 => format!("{value:.1}"),
        _ => {
            let step = 10_f64.powf(value.log10().floor() - 1.0);
            format!("{:.0}", (value / step).round() * step)
        }
    }
}
