//! Memory that keeps growing from one line of code.

use vramscope_trace::{Holder, Purpose, View};

use super::{Finding, FindingKind, Subject};
use crate::size::{MIB, Size};

const LEAST_GROWTH: u64 = 32 * MIB;
const LEAST_DURATION_MS: u64 = 500;
/// Growth is steady if it shows in each of this many equal periods.
const PERIODS: u64 = 6;

#[derive(Debug, PartialEq)]
struct Growth {
    bytes: u64,
    duration_ms: u64,
}

pub(super) fn findings(subject: Subject) -> Vec<Finding> {
    let process = subject.recorded();
    let gpus = process.devices.iter().map(|usage| (Some(usage.gpu), usage.peak_ms));
    let end_ms = process.ended_ms.unwrap_or(subject.job.duration_ms);
    let finding = |(gpu, peak_ms): (Option<usize>, u64)| {
        let holders = subject.lists.recorded(subject.index, gpu, View::History).iter();
        let growing = holders.filter_map(|holder| Some((holder, steady_growth(&holder.history)?)));
        // Tensors name the line that leaks; the cache blocks beneath them name whichever line found the cache empty.
        let rank = |(holder, growth): &(&Holder, Growth)| (holder.purpose == Purpose::Tensor, growth.bytes);
        let (holder, growth) = growing.max_by_key(rank)?;
        // A holder that grew at others' expense, within an earlier peak, is no leak.
        let began_ms = holder.history.iter().find(|&&(_, bytes)| bytes > 0)?.0;
        if peak_ms < began_ms && holder.purpose != Purpose::Tensor {
            return None;
        }
        let place = subject.lists.holder(holder).place().unwrap_or_else(|| "an unknown line".into());
        let memory =
            gpu.map_or("Pinned or managed memory".into(), |gpu| format!("Memory on GPU {}", subject.gpu_number(gpu)));
        let seconds = growth.duration_ms as f64 / 1000.0;
        let rate = Size((growth.bytes as f64 * 60.0 / seconds) as u64);
        Some(subject.finding(
            FindingKind::SteadyGrowth,
            gpu,
            format!("{memory} kept growing at {place}."),
            vec![format!(
                "{} in {seconds:.1} s, or {rate} a minute, with no sign of levelling off",
                Size(growth.bytes)
            )],
            "Unless that line is loading data, free what it allocates or stop keeping references to it.",
        ))
    };
    gpus.chain([(None, end_ms)]).filter_map(finding).collect()
}

/// Growth that lasts for most of the time sampled, and has not stopped well before the end.
fn steady_growth(samples: &[(u64, u64)]) -> Option<Growth> {
    let (first_ms, last_ms) = (samples.first()?.0, samples.last()?.0);
    let highest = samples.iter().map(|&(_, bytes)| bytes).max()?;
    let start = samples.iter().position(|&(_, bytes)| bytes > 0)?;
    let top = samples.iter().position(|&(_, bytes)| bytes == highest)?;
    let rise = &samples[start..=top];
    let (start_ms, top_ms) = (samples[start].0, samples[top].0);
    let duration_ms = top_ms.checked_sub(start_ms)?;
    let bytes = highest - samples[start].1;
    let lasts = duration_ms >= LEAST_DURATION_MS.max(last_ms.saturating_sub(first_ms) / 3);
    if bytes < LEAST_GROWTH || !lasts || last_ms.saturating_sub(top_ms) > duration_ms / 2 {
        return None;
    }
    // Each period's floor, so that memory which comes and goes with every step does not count.
    let floor = |period: u64| {
        let within =
            |at_ms: u64| (at_ms.saturating_sub(start_ms) / duration_ms.div_ceil(PERIODS)).min(PERIODS - 1) == period;
        rise.iter().filter(|&&(at_ms, _)| within(at_ms)).map(|&(_, bytes)| bytes).min()
    };
    let floors: Vec<u64> = (0..PERIODS).map(floor).collect::<Option<_>>()?;
    let steady = floors.windows(2).all(|pair| pair[1].saturating_sub(pair[0]) >= bytes / PERIODS / 4);
    steady.then_some(Growth { bytes, duration_ms })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn growth_of(mib_at: impl Fn(u64) -> u64) -> Option<Growth> {
        steady_growth(&Vec::from_iter((0..60).map(|step| (step * 1000, mib_at(step) * MIB))))
    }

    #[test]
    fn a_leak_is_steady_even_when_freed_at_exit_or_under_a_sawtooth() {
        assert_eq!(growth_of(|step| 1 + step), Some(Growth { bytes: 59 * MIB, duration_ms: 59_000 }));
        assert!(growth_of(|step| if step < 55 { 4 * step } else { 0 }).is_some());
        assert!(growth_of(|step| 10 * step + step % 2 * 100).is_some());
    }

    #[test]
    fn loading_a_sawtooth_and_a_single_jump_are_not() {
        assert_eq!(growth_of(|step| 100 * step.min(25)), None);
        assert_eq!(growth_of(|step| step % 7 * 500 + step / 59), None);
        assert_eq!(growth_of(|step| if step < 58 { 10 } else { 900 }), None);
    }
}
