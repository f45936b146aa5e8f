//! The recent launches, and which regions each used. The uses of one region are linked both ways.

use std::collections::VecDeque;
use std::ops::Range;

use vramscope_model::work::Kernel;

use crate::kernels::ClassId;

/// The number of a launch. Only the order of uses matters to a pager, so this is its clock.
pub type Time = u64;
pub type RegionId = u64;
pub type UseId = u64;

/// Older uses are forgotten, which bounds the history at about 40 MiB. A program whose step has more uses than this
/// is never seen to repeat, and is paged by age alone.
const MOST_USES: usize = 1 << 18;

pub struct PastLaunch {
    pub kernel: Kernel,
    pub class: ClassId,
    /// The regions below this number had been made by then.
    pub regions_made: RegionId,
    /// Its uses, oldest region first.
    pub uses: Range<UseId>,
}

pub struct Use {
    pub region: RegionId,
    pub time: Time,
    pub previous: Option<UseId>,
    pub next: Sequel,
}

/// What became of a region after a use.
#[derive(Clone, Copy)]
pub enum Sequel {
    NothingYet,
    UsedAgain(UseId),
    Freed(Time),
}

#[derive(Default)]
pub struct History {
    launches: VecDeque<PastLaunch>,
    uses: VecDeque<Use>,
    forgotten_launches: u64,
    forgotten_uses: u64,
}

impl History {
    /// The number that the next launch will have.
    pub fn now(&self) -> Time {
        self.forgotten_launches + self.launches.len() as u64
    }

    fn next_use_id(&self) -> UseId {
        self.forgotten_uses + self.uses.len() as u64
    }

    pub fn launch(&self, time: Time) -> Option<&PastLaunch> {
        self.launches.get(time.checked_sub(self.forgotten_launches)? as usize)
    }

    pub fn find_use(&self, id: UseId) -> Option<&Use> {
        self.uses.get(id.checked_sub(self.forgotten_uses)? as usize)
    }

    pub fn uses_of<'a>(&'a self, launch: &PastLaunch) -> impl Iterator<Item = (UseId, &'a Use)> + use<'a> {
        launch.uses.clone().filter_map(|id| Some((id, self.find_use(id)?)))
    }

    /// A use and those of the same region before it, the latest first.
    pub fn back_from(&self, last: Option<UseId>) -> impl Iterator<Item = &Use> {
        let first = last.and_then(|id| self.find_use(id));
        std::iter::successors(first, |later| self.find_use(later.previous?))
    }

    pub fn begin_launch(&mut self, kernel: Kernel, class: ClassId, regions_made: RegionId) {
        while self.uses.len() >= MOST_USES {
            self.forget_oldest_launch();
        }
        let first_use = self.next_use_id();
        self.launches.push_back(PastLaunch { kernel, class, regions_made, uses: first_use..first_use });
    }

    /// Adds a use to the launch that was begun last.
    pub fn add_use(&mut self, region: RegionId, previous: Option<UseId>) -> UseId {
        let id = self.next_use_id();
        self.uses.push_back(Use { region, time: self.now() - 1, previous, next: Sequel::NothingYet });
        if let Some(launch) = self.launches.back_mut() {
            launch.uses.end = id + 1;
        }
        if let Some(previous) = previous {
            self.set_sequel(previous, Sequel::UsedAgain(id));
        }
        id
    }

    pub fn set_sequel(&mut self, id: UseId, sequel: Sequel) {
        if let Some(index) = id.checked_sub(self.forgotten_uses) {
            self.uses[index as usize].next = sequel;
        }
    }

    fn forget_oldest_launch(&mut self) {
        let Some(oldest) = self.launches.pop_front() else { return };
        self.uses.drain(..(oldest.uses.end - oldest.uses.start) as usize);
        self.forgotten_launches += 1;
        self.forgotten_uses = oldest.uses.end;
    }
}
