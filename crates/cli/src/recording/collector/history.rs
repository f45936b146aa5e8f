//! How each large holder changed over time, at a resolution that falls as the process goes on.

use std::collections::HashMap;

use vramscope_shm::{AccountId, Book, Moment, SiteId};

const MAX_SAMPLES: usize = 128;
const MAX_SITES: usize = 1024;
const SMALLEST_HOLDER: u64 = 1 << 20;
/// How many of the holders that rose most often go into the trace.
const KEPT: usize = 16;

#[derive(Default)]
pub struct History {
    times_ms: Vec<u64>,
    interval_ms: u64,
    bytes: HashMap<SiteId, Vec<u64>>,
}

impl History {
    pub fn sample(&mut self, book: &Book, now_ms: u64) {
        if self.times_ms.last().is_some_and(|last| now_ms < last + self.interval_ms) {
            return;
        }
        for site in book.sites.ids().filter(|&site| !matches!(book.sites.account(site), AccountId::Spilled(_))) {
            if self.bytes.len() < MAX_SITES && book.held_by(site, Moment::Now) >= SMALLEST_HOLDER {
                self.bytes.entry(site).or_insert_with(|| vec![0; self.times_ms.len()]);
            }
        }
        self.times_ms.push(now_ms);
        self.bytes.iter_mut().for_each(|(&site, samples)| samples.push(book.held_by(site, Moment::Now)));
        if self.times_ms.len() == MAX_SAMPLES {
            self.interval_ms = 2 * (now_ms - self.times_ms[0]) / MAX_SAMPLES as u64;
            for samples in self.bytes.values_mut().chain([&mut self.times_ms]) {
                *samples = samples.iter().copied().step_by(2).collect();
            }
            // Makes room for holders that start to grow later.
            self.bytes.retain(|_, samples| samples.iter().rev().take(MAX_SAMPLES / 8).any(|&bytes| bytes > 0));
        }
    }

    /// The holders that rose far more often than they fell, each with its samples.
    pub fn risers(&self) -> impl Iterator<Item = (SiteId, Vec<(u64, u64)>)> {
        let net_rises = |samples: &[u64]| samples.windows(2).map(|pair| pair[1].cmp(&pair[0]) as i64).sum::<i64>();
        let mut risers: Vec<_> =
            self.bytes.iter().map(|(&site, samples)| (net_rises(samples), site, samples)).collect();
        risers.sort_by_key(|&(rises, site, _)| (std::cmp::Reverse(rises), site.0));
        let kept = risers.into_iter().take_while(|&(rises, ..)| rises >= 4).take(KEPT);
        kept.map(|(_, site, samples)| (site, self.times_ms.iter().copied().zip(samples.iter().copied()).collect()))
    }
}
