//! The state of one GPU's paging.

use std::ops::Range;
use std::time::Instant;

use vramscope_pager::Pager;

use super::accounts::Accounts;
use super::blocks::Blocks;
use super::copier::Copier;
use super::frames::Frames;
use super::headroom::Headroom;
use super::link;
use super::page_table::PageTable;
use crate::driver::api::Ordinal;
use crate::os::arch::Registers;
use crate::placement::paging::arena::Arena;

pub struct Card {
    pub gpu: u8,
    pub ordinal: Ordinal,
    pub policy: Pager,
    pub blocks: Blocks,
    pub table: PageTable,
    pub arena: Arena,
    pub accounts: Accounts,
    /// How many chunks the stand-ins that are not mapped would take.
    pub unmapped_chunks: u64,
    pub(super) frames: Frames,
    pub(super) headroom: Headroom,
    /// It is made at the first stop.
    pub(super) copier: Option<Copier>,
    pub link_is_measured: bool,
    pub(super) has_opened_windows: bool,
    /// When the number of frames was last fitted to the room on the GPU, and to which measurement of it.
    pub(super) fitted: Option<(Instant, u64)>,
    /// Some chunk holds data and has no frame. No work may run until it has one.
    pub(super) lacks_frames: bool,
    /// Arrays that their pool has freed, and that the policy still takes for live.
    pub(super) lately_freed: Vec<Range<u64>>,
    /// The starts of blocks that were added as `Seen::NotYet`.
    pub(super) undecided: Vec<u64>,
    /// The starts of blocks that were freed during a capture, when their last use could not be waited for.
    pub(super) put_off: Vec<u64>,
}

impl Card {
    pub fn new(gpu: u8, ordinal: Ordinal) -> Self {
        Self {
            gpu,
            ordinal,
            policy: Pager::new(link::assumed_hardware(), 0),
            blocks: Blocks::default(),
            table: PageTable::new(ordinal),
            arena: Arena::default(),
            accounts: Accounts::default(),
            unmapped_chunks: 0,
            frames: Frames::new(gpu, ordinal),
            headroom: Headroom::for_this_driver(),
            copier: None,
            link_is_measured: false,
            has_opened_windows: false,
            fitted: None,
            lacks_frames: false,
            lately_freed: Vec::new(),
            undecided: Vec::new(),
            put_off: Vec::new(),
        }
    }

    /// Tells the ledger what has changed. Any cost is charged to the stack that `from` leads to.
    pub fn publish(&mut self, from: Registers) {
        self.publish_memory();
        self.accounts.publish_cost(self.gpu, from);
    }

    pub(super) fn publish_memory(&mut self) {
        self.accounts.publish_memory(self.gpu, self.frames.counts(), self.policy.frames_needed(), self.headroom);
    }
}
