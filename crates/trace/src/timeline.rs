//! The third section: memory over time, at a resolution that falls as the job goes on.

use serde::{Deserialize, Serialize};

use crate::Counters;

const MAX_POINTS: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeline {
    /// One series for each of `Job::gpus`, summed over the job's processes.
    pub gpus: Vec<Series<GpuPoint>>,
    pub host: Series<HostPoint>,
}

/// Each point is the highest of its interval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series<P> {
    pub interval_ms: u64,
    pub points: Vec<P>,
}

pub trait Point: Copy {
    fn at_ms(&self) -> u64;
    fn height(&self) -> (u64, u64);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuPoint {
    pub at_ms: u64,
    pub bytes: u64,
    pub counters: Counters,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostPoint {
    pub at_ms: u64,
    pub resident_bytes: u64,
    pub pinned_bytes: u64,
    pub spilled_bytes: u64,
}

impl Point for GpuPoint {
    fn at_ms(&self) -> u64 {
        self.at_ms
    }

    /// A cache stays the same size while the tensors in it come and go.
    fn height(&self) -> (u64, u64) {
        (self.bytes, self.counters.tensors)
    }
}

impl Point for HostPoint {
    fn at_ms(&self) -> u64 {
        self.at_ms
    }

    fn height(&self) -> (u64, u64) {
        (self.resident_bytes + self.spilled_bytes, self.pinned_bytes)
    }
}

impl<P: Point> Series<P> {
    /// Adds a point no earlier than the last, doubling the interval whenever the series is full.
    pub fn push(&mut self, point: P) {
        self.interval_ms = self.interval_ms.max(1);
        self.merge(point);
        while self.points.len() > MAX_POINTS {
            self.interval_ms *= 2;
            for point in std::mem::take(&mut self.points) {
                self.merge(point);
            }
        }
    }

    fn merge(&mut self, point: P) {
        match self.points.last_mut() {
            Some(last) if last.at_ms() / self.interval_ms == point.at_ms() / self.interval_ms => {
                if point.height() >= last.height() {
                    *last = point;
                }
            }
            _ => self.points.push(point),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_stays_bounded_and_keeps_its_spike() {
        let mut series = Series::default();
        for at_ms in (0..7 * 86_400_000).step_by(5000) {
            let bytes = if at_ms == 1_235_000 { 9000 } else { at_ms % 7 };
            series.push(GpuPoint { at_ms, bytes, ..GpuPoint::default() });
        }
        assert!((MAX_POINTS / 2..=MAX_POINTS).contains(&series.points.len()));
        let top = series.points.iter().max_by_key(|point| point.bytes).unwrap();
        assert_eq!((top.at_ms, top.bytes), (1_235_000, 9000));
    }
}
