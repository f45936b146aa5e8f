//! The events of a program that has fitted so far.
//!
//! Learning from a launch takes several microseconds, between the program's own work, since little of what it reads is
//! in the processor's cache. So events are only listed, and a program that always fits never pays for more.

use std::ops::Range;

use vramscope_model::work::Kernel;

use crate::launch::Launch;

/// These bound the list at about 10 MiB, and the time to go through it at a few hundredths of a second.
const MOST_EVENTS: usize = 1 << 16;
const MOST_POINTERS: usize = 1 << 20;

pub enum Event {
    Made(Range<u64>),
    Freed(u64),
    /// `pointers` is a range of [`Backlog::pointers`].
    Launch {
        kernel: Kernel,
        pointers: Range<usize>,
    },
}

/// Once it is full, it leaves out every later event.
#[derive(Default)]
pub struct Backlog {
    pub events: Vec<Event>,
    pub pointers: Vec<u64>,
}

impl Backlog {
    fn has_room(&self) -> bool {
        self.events.len() < MOST_EVENTS && self.pointers.len() < MOST_POINTERS
    }

    pub fn add(&mut self, event: Event) {
        if self.has_room() {
            self.events.push(event);
        }
    }

    pub fn add_launch(&mut self, launch: &Launch) {
        if self.has_room() {
            let first = self.pointers.len();
            self.pointers.extend_from_slice(launch.pointers);
            self.events.push(Event::Launch { kernel: launch.kernel, pointers: first..self.pointers.len() });
        }
    }
}
