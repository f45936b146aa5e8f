//! A trace's timeline as stacked bands, ready to draw.

use std::ops::Range;

use vramscope_trace::{Counters, GpuPoint, HostPoint, Point, Process, Series, Trace};

use crate::summary::{Ledger, Part, TensorCache};

/// One layer of a chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Band {
    /// For `allocations`, what is outside PyTorch's cache.
    Part(Part),
    LiveTensors,
    IdleCache,
    /// The job's total is exact, but several processes' parts are not read at one instant. This is the difference.
    NotSplit,
    Pinned,
    /// RAM that is not pinned.
    Resident,
    Spilled,
}

impl Band {
    pub fn label(self) -> &'static str {
        match self {
            Self::Part(part) => part.label(),
            Self::LiveTensors => "live tensors",
            Self::IdleCache => "idle cache",
            Self::NotSplit => "not split",
            Self::Pinned => "pinned",
            Self::Resident => "resident",
            Self::Spilled => "spilled",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chart {
    /// Each point is the highest of an interval this long.
    pub interval_ms: u64,
    pub at_ms: Vec<u64>,
    /// The sum of the layers at each point.
    pub total_bytes: Vec<u64>,
    /// From the bottom up, steadiest first, without those that are always empty.
    pub layers: Vec<Layer>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub band: Band,
    pub label: &'static str,
    pub bytes: Vec<u64>,
}

pub struct Timeline {
    /// One for each of the job's GPUs.
    pub gpus: Vec<Chart>,
    pub host: Chart,
    /// When each of the job's processes ran.
    pub lives_ms: Vec<Range<u64>>,
    pub end_ms: u64,
}

impl Timeline {
    pub fn of(trace: &Trace) -> Self {
        let gpu = |index| trace.timeline.gpus.get(index).map(|series| chart(series, gpu_bands)).unwrap_or_default();
        let gpus: Vec<Chart> = (0..trace.job.gpus.len()).map(gpu).collect();
        let host = chart(&trace.timeline.host, host_bands);
        let last_points = gpus.iter().chain([&host]).filter_map(|chart| chart.at_ms.last().copied());
        let end_ms = last_points.fold(trace.job.duration_ms, u64::max);
        let life = |process: &Process| process.started_ms..process.ended_ms.unwrap_or(end_ms).max(process.started_ms);
        Self { gpus, host, lives_ms: trace.job.processes.iter().map(life).collect(), end_ms }
    }
}

fn chart<P: Point, const N: usize>(series: &Series<P>, split: fn(&P) -> [(Band, u64); N]) -> Chart {
    let mut points = series.points.clone();
    points.sort_by_key(Point::at_ms);
    let columns: Vec<_> = points.iter().map(split).collect();
    let rows = (0..N).filter(|&row| columns.iter().any(|column| column[row].1 > 0));
    let bands: Vec<(Band, Vec<u64>)> =
        rows.map(|row| (columns[0][row].0, columns.iter().map(|column| column[row].1).collect())).collect();
    let has = |wanted: Band| bands.iter().any(|(band, _)| *band == wanted);
    let (has_cache, has_pinned) = (has(Band::LiveTensors) || has(Band::IdleCache), has(Band::Pinned));
    let label = |band| match band {
        Band::Part(Part::Allocations) if has_cache => "other allocations",
        Band::Resident if has_pinned => "other resident",
        _ => band.label(),
    };
    Chart {
        interval_ms: series.interval_ms,
        at_ms: points.iter().map(Point::at_ms).collect(),
        total_bytes: columns
            .iter()
            .map(|column| column.iter().map(|band| band.1).fold(0, u64::saturating_add))
            .collect(),
        layers: bands.into_iter().map(|(band, bytes)| Layer { band, label: label(band), bytes }).collect(),
    }
}

fn gpu_bands(point: &GpuPoint) -> [(Band, u64); 11] {
    let ledger = Ledger::from_counters(&point.counters);
    let whole = |part| (Band::Part(part), ledger.bytes(part));
    let Counters { tensors: live_bytes, tensor_cache, .. } = point.counters;
    let cache = TensorCache { live_bytes, idle_bytes: tensor_cache.saturating_sub(live_bytes) };
    let [live, idle, other] = split_allocations(&ledger, cache);
    [
        whole(Part::Context),
        whole(Part::KernelStacks),
        whole(Part::Code),
        whole(Part::DeviceHeap),
        whole(Part::Unattributed),
        whole(Part::Rounding),
        other,
        live,
        idle,
        whole(Part::PoolCache),
        (Band::NotSplit, point.bytes.saturating_sub(ledger.total())),
    ]
}

/// Live tensors, idle cache and the other allocations. With `--spill`, some of the first two are not on the card.
pub fn split_allocations(ledger: &Ledger, cache: TensorCache) -> [(Band, u64); 3] {
    let allocations = ledger.bytes(Part::Allocations);
    let live = cache.live_bytes.min(allocations);
    let idle = cache.idle_bytes.min(allocations - live);
    [(Band::LiveTensors, live), (Band::IdleCache, idle), (Band::Part(Part::Allocations), allocations - live - idle)]
}

/// Pinned memory counts as resident; spilled memory does not.
fn host_bands(point: &HostPoint) -> [(Band, u64); 3] {
    [
        (Band::Resident, point.resident_bytes.saturating_sub(point.pinned_bytes)),
        (Band::Pinned, point.pinned_bytes),
        (Band::Spilled, point.spilled_bytes),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layers(chart: &Chart) -> Vec<(&str, u64)> {
        chart.layers.iter().map(|layer| (layer.label, layer.bytes[0])).collect()
    }

    fn gpu_chart(bytes: u64, tensors: u64, tensor_cache: u64) -> Chart {
        let blocks = Counters { allocation_blocks: 100, requested: 100, context_blocks: 10, ..Counters::default() };
        let point = GpuPoint { at_ms: 0, bytes, counters: Counters { tensors, tensor_cache, ..blocks } };
        chart(&Series { interval_ms: 1, points: vec![point] }, gpu_bands)
    }

    #[test]
    fn the_bands_reach_the_exact_total() {
        let chart = gpu_chart(114, 60, 90);
        let expected =
            [("context", 10), ("other allocations", 10), ("live tensors", 60), ("idle cache", 30), ("not split", 4)];
        assert_eq!((layers(&chart), &chart.total_bytes[..]), (expected.into(), &[114][..]));
    }

    #[test]
    fn a_spilled_cache_does_not_raise_the_total() {
        assert_eq!(layers(&gpu_chart(110, 300, 400)), [("context", 10), ("live tensors", 100)]);
    }

    #[test]
    fn pinned_memory_is_not_counted_twice() {
        let point = HostPoint { at_ms: 0, resident_bytes: 100, pinned_bytes: 30, spilled_bytes: 50 };
        let chart = chart(&Series { interval_ms: 1, points: vec![point] }, host_bands);
        assert_eq!(layers(&chart), [("other resident", 70), ("pinned", 30), ("spilled", 50)]);
    }
}
