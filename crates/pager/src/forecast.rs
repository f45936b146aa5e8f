//! When a region will be used, by what happened after the echo of its last use.

use crate::arrays::Region;
use crate::births::Births;
use crate::chunks::Chunk;
use crate::history::{History, Sequel, Time, Use};
use crate::kernels::Kernels;

/// A forecast looks no further ahead than this many uses.
const MOST_USES_FORESEEN: usize = 64;

/// Uses that add up to fewer passes than this over a region lose too little in RAM to keep it on the GPU.
const PASSES_THAT_MATTER: f64 = 0.5;

pub const NEVER: Time = Time::MAX;

pub struct Forecaster<'a> {
    pub history: &'a History,
    pub births: &'a Births,
    pub kernels: &'a Kernels,
    /// The earlier launch that the next one is expected to repeat.
    pub expected_echo: Option<Time>,
}

/// What a region's forecast ends with.
#[derive(Clone, Copy)]
enum Ending {
    /// The caller had seen enough.
    Cut,
    Freed(Time),
    /// It goes on as before.
    MoreOfTheSame,
    /// The past says no more, except that a region in this state was left alone from then until now.
    Unknown {
        idle_since: Option<Time>,
    },
}

enum Look {
    Further,
    Enough,
}

impl Forecaster<'_> {
    /// When the region should be on the GPU next. The later that is, the better it is as a victim.
    pub fn wanted_at(&self, region: &Region) -> Time {
        let now = self.history.now();
        let Some(last_use) = region.last_use.and_then(|id| self.history.find_use(id)) else {
            return self.by_age(region.made_at);
        };

        let mut passes_so_far = 0.0;
        let mut wanted_at = now;
        let ending = self.foresee(region, |time, passes| {
            passes_so_far += passes;
            wanted_at = time;
            if passes_so_far >= PASSES_THAT_MATTER { Look::Enough } else { Look::Further }
        });
        let foreseen = match ending {
            Ending::Cut => Some(wanted_at),
            // Sending it to RAM would be wasted if it is about to give up its frame anyway.
            Ending::Freed(time) => Some(time),
            Ending::MoreOfTheSame if wanted_at >= now => return NEVER,
            Ending::MoreOfTheSame => Some(wanted_at),
            Ending::Unknown { .. } => None,
        };

        match foreseen {
            Some(time) if time >= now => time,
            _ => self.in_the_repeat(region).unwrap_or_else(|| match (foreseen, ending) {
                (Some(overdue_since), _) => self.by_age(overdue_since),
                (None, Ending::Unknown { idle_since: Some(idle_since) }) => self.by_age(idle_since),
                (None, _) => self.by_age(last_use.time),
            }),
        }
    }

    /// How many passes over the region the launches from now until `end` will make.
    pub fn passes_before(&self, region: &Region, end: Time) -> f64 {
        let now = self.history.now();
        let mut total = 0.0;
        self.foresee(region, |time, passes| {
            // Once a use is overdue, the rest of the forecast is not to be trusted.
            if time < now || time >= end {
                return Look::Enough;
            }
            total += passes;
            Look::Further
        });
        total
    }

    pub fn will_be_freed(&self, region: &Region) -> bool {
        matches!(self.foresee(region, |_, _| Look::Further), Ending::Freed(_))
    }

    /// Whether what happened at this time lies in the stretch of the past that is being repeated.
    pub fn will_recur(&self, time: Time) -> bool {
        self.expected_echo.is_some_and(|expected_echo| time >= expected_echo)
    }

    /// When an array is next expected to be made in a chunk.
    pub fn next_birth(&self, chunk: Chunk) -> Time {
        let Some(expected_echo) = self.expected_echo else { return NEVER };
        match self.births.first_since(chunk, expected_echo) {
            Some(last_time) => self.history.now() + (last_time - expected_echo),
            None => NEVER,
        }
    }

    /// Calls `visit` with the time and the passes of each expected use.
    fn foresee(&self, region: &Region, mut visit: impl FnMut(Time, f64) -> Look) -> Ending {
        let find = |id: Option<u64>| self.history.find_use(id?);
        let (Some(last_use), Some(echo)) = (find(region.last_use), find(region.last_echo)) else {
            return Ending::Unknown { idle_since: None };
        };
        let period = last_use.time - echo.time;

        let mut delay = period;
        let mut past = echo;
        for _ in 0..MOST_USES_FORESEEN {
            if std::ptr::eq(past, last_use) {
                // The region's own past has led up to the present, so the same round begins again.
                past = echo;
                delay += period;
            }
            past = match past.next {
                Sequel::NothingYet => return Ending::Unknown { idle_since: Some(past.time) },
                Sequel::Freed(time) => return Ending::Freed(time + delay),
                Sequel::UsedAgain(next) => match self.history.find_use(next) {
                    Some(next) => next,
                    None => return Ending::Unknown { idle_since: None },
                },
            };
            if let Look::Enough = visit(past.time + delay, self.passes(past)) {
                return Ending::Cut;
            }
        }
        Ending::MoreOfTheSame
    }

    fn passes(&self, past: &Use) -> f64 {
        self.history.launch(past.time).map_or(0.0, |launch| self.kernels.passes(launch.class))
    }

    /// For a region with no forecast of its own, as in a program's second step: if the stretch of the past that is
    /// being repeated used it, the repeat will.
    fn in_the_repeat(&self, region: &Region) -> Option<Time> {
        let expected_echo = self.expected_echo?;
        if region.made_at > expected_echo {
            return None;
        }
        let uses_in_stretch = self.history.back_from(region.last_use).take_while(|past| past.time >= expected_echo);
        let first = uses_in_stretch.take(MOST_USES_FORESEEN).last()?;
        Some(self.history.now() + (first.time - expected_echo))
    }

    /// With nothing better to go by, what has waited long is taken to wait longer still.
    fn by_age(&self, since: Time) -> Time {
        let now = self.history.now();
        now + 2 * (now - since)
    }
}
