//! What a trace may hold. The reader refuses all else, so that no later sum overflows and no report outgrows memory.

use std::collections::BTreeSet;

use crate::{Frame, Holders, Job, Timeline};

const MAX_GPUS: usize = 64;
const MAX_PROCESSES: usize = 32 << 10;
/// In one section. A few bytes of JSON can stand for a large structure, so these are counted before it is parsed.
const MAX_CONTAINERS: usize = 500_000;
const MAX_STRINGS: usize = 4_000_000;
const MAX_NUMBERS: usize = 4_000_000;
const MAX_STRING_BYTES: usize = 32 << 10;
/// 1 PiB, or 35,000 years in milliseconds.
const MAX_FIGURE: u64 = 1 << 50;
const MAX_SUM_OF_FIGURES: u64 = 1 << 61;
/// These are wishes and limits, not amounts held, and can be anything: a negative size asks for 16 EiB.
const UNBOUNDED_FIGURES: [&[u8]; 7] = [
    b"requested_bytes",
    b"tensor_bytes",
    b"refused_virtual_bytes",
    b"unslimmed_bytes",
    b"limit_bytes",
    b"address_limit_bytes",
    b"cgroup_limit_bytes",
];
/// A report spells each holder's frames out, where a trace has only their indices.
const MAX_SPELLED_OUT_BYTES: usize = 48 << 20;
const BYTES_PER_HOLDER: usize = 320;

pub(crate) fn allows_json(mut json: &[u8]) -> bool {
    let (mut containers, mut strings, mut numbers, mut sum) = (0, 0, 0, 0_u64);
    let mut key: &[u8] = &[];
    while let Some(&first) = json.first() {
        let len = match first {
            b'"' => {
                let mut is_escaped = true;
                let ends = |&byte: &u8| {
                    let was_escaped = is_escaped;
                    is_escaped = !was_escaped && byte == b'\\';
                    !was_escaped && byte == b'"'
                };
                let Some(end) = json.iter().take(MAX_STRING_BYTES).position(ends) else { return false };
                (key, strings) = (&json[1..end], strings + 1);
                end + 1
            }
            b'0'..=b'9' => {
                let digits = json.iter().take_while(|byte| byte.is_ascii_digit());
                let push = |value: u64, digit: &u8| value.saturating_mul(10).saturating_add((digit - b'0').into());
                let figure = digits.clone().fold(0, push);
                let figure = if figure > 1 << 32 && UNBOUNDED_FIGURES.contains(&key) { 0 } else { figure };
                (numbers, sum) = (numbers + 1, sum.saturating_add(figure));
                if figure > MAX_FIGURE {
                    return false;
                }
                digits.count()
            }
            b':' => 1,
            _ => {
                (key, containers) = (&[], containers + usize::from(matches!(first, b'{' | b'[')));
                1
            }
        };
        json = &json[len..];
    }
    containers <= MAX_CONTAINERS && strings <= MAX_STRINGS && numbers <= MAX_NUMBERS && sum <= MAX_SUM_OF_FIGURES
}

pub(crate) fn allows_job(job: &Job) -> bool {
    let is_sound = |process: &crate::Process| {
        let failed_on = process.last_failure.as_ref().and_then(|failure| failure.gpu);
        let used = process.devices.iter().map(|usage| usage.gpu);
        used.clone().collect::<BTreeSet<_>>().len() == used.len()
            && used.chain(failed_on).all(|gpu| gpu < job.gpus.len())
            && process.host.address_space.values().all(|&bytes| bytes <= MAX_FIGURE)
    };
    job.gpus.len() <= MAX_GPUS && job.processes.len() <= MAX_PROCESSES && job.processes.iter().all(is_sound)
}

pub(crate) fn allows_holders(holders: &Holders, job: &Job) -> bool {
    let refers_within = holders.lists.iter().all(|list| {
        let mut frames = list.holders.iter().flat_map(|holder| &holder.stack);
        list.process < job.processes.len()
            && list.gpu.is_none_or(|gpu| gpu < job.gpus.len())
            && frames.all(|&frame| (frame as usize) < holders.frames.len())
    });
    refers_within && holders.fit_a_report()
}

pub(crate) fn allows_timeline(timeline: &Timeline, job: &Job) -> bool {
    timeline.gpus.len() <= job.gpus.len()
        && timeline.gpus.iter().all(|series| series.points.is_sorted_by_key(|point| point.at_ms))
        && timeline.host.points.is_sorted_by_key(|point| point.at_ms)
}

impl Holders {
    pub(crate) fn fit_a_report(&self) -> bool {
        let size = |frame: &Frame| {
            let texts = [&frame.function, &frame.file, &frame.module];
            size_of::<Frame>() + texts.into_iter().flatten().map(String::len).sum::<usize>()
        };
        let holders = self.lists.iter().flat_map(|list| &list.holders);
        let frames = holders.clone().flat_map(|holder| &holder.stack).filter_map(|&at| self.frames.get(at as usize));
        holders.count() * BYTES_PER_HOLDER + frames.map(size).sum::<usize>() <= MAX_SPELLED_OUT_BYTES
    }

    /// Folds the smallest holders together until a report can spell out the rest.
    pub fn fold_to_fit(&mut self) {
        while !self.fit_a_report() && !self.frames.is_empty() {
            self.halve();
        }
    }
}
