//! Which frame each chunk has, and keeping the driver's mappings in step with that.

use std::collections::{BTreeMap, BTreeSet};

use super::frames::{Frame, Frames, Side};
use crate::driver::api::{Ordinal, Status};
use crate::driver::bindings::CUmemAccessDesc_v1;
use crate::driver::physical;
use crate::placement::paging::chunk::{self, CHUNK_BYTES, Chunk};

#[derive(Default)]
struct Entry {
    /// With none, it is mapped to the scratch frame.
    frame: Option<Frame>,
    is_mapped: bool,
}

impl Entry {
    fn unmap(&mut self, chunk: Chunk) {
        if self.is_mapped {
            physical::unmap(chunk::start_of(chunk), CHUNK_BYTES);
            self.is_mapped = false;
        }
    }
}

pub struct PageTable {
    entries: BTreeMap<Chunk, Entry>,
    /// The chunks that are not mapped as they should be.
    stale: BTreeSet<Chunk>,
    /// The GPU itself, and the peers that the program has let in.
    readers: Vec<Ordinal>,
}

impl PageTable {
    pub fn new(ordinal: Ordinal) -> Self {
        Self { entries: BTreeMap::new(), stale: BTreeSet::new(), readers: vec![ordinal] }
    }

    pub fn chunks(&self) -> impl Iterator<Item = Chunk> {
        self.entries.keys().copied()
    }

    pub fn has(&self, chunk: Chunk) -> bool {
        self.entries.contains_key(&chunk)
    }

    pub fn frame(&mut self, chunk: Chunk) -> Option<&mut Frame> {
        self.entries.get_mut(&chunk)?.frame.as_mut()
    }

    pub(super) fn frames(&mut self) -> impl Iterator<Item = &mut Frame> {
        self.entries.values_mut().filter_map(|entry| entry.frame.as_mut())
    }

    pub(super) fn add(&mut self, chunk: Chunk) {
        if !self.has(chunk) {
            self.set_frame(chunk, None);
        }
    }

    /// Returns the frame that it had. The mapping changes only in `remap`.
    pub(super) fn set_frame(&mut self, chunk: Chunk, frame: Option<Frame>) -> Option<Frame> {
        self.stale.insert(chunk);
        std::mem::replace(&mut self.entries.entry(chunk).or_default().frame, frame)
    }

    /// Unmaps a chunk that no work can use, and returns its frame.
    pub(super) fn remove(&mut self, chunk: Chunk) -> Option<Frame> {
        self.stale.remove(&chunk);
        let mut entry = self.entries.remove(&chunk)?;
        entry.unmap(chunk);
        entry.frame
    }

    pub(super) fn is_up_to_date(&self) -> bool {
        self.stale.is_empty()
    }

    /// A chunk that the driver will not map stays stale, with its data safe in its frame, for the next try.
    pub(super) fn remap(&mut self, frames: &mut Frames) {
        if self.is_up_to_date() {
            return;
        }
        // Giving access waits for any copy to RAM. So all that can be done while that runs comes first: the unmapping,
        // and then the mapping of RAM, which keeps the processor busy longest.
        let mut chunks = Vec::new();
        for &chunk in &self.stale {
            let entry = self.entries.entry(chunk).or_default();
            entry.unmap(chunk);
            chunks.push((chunk, entry.frame.as_ref().is_some_and(|frame| frame.side == Side::Ram)));
        }
        chunks.sort_by_key(|&(_, is_in_ram)| !is_in_ram);

        // Each gets its access at once. Driver 580 spoils a frame that is unmapped while another mapping of it has none.
        let access = access_for(&self.readers);
        for (chunk, _) in chunks {
            let entry = self.entries.entry(chunk).or_default();
            let handle = match &entry.frame {
                Some(frame) => Ok(frame.handle),
                None => frames.scratch().map(|scratch| scratch.handle),
            };
            let map = |handle| physical::map_with_access(chunk::start_of(chunk), CHUNK_BYTES, handle, &access);
            entry.is_mapped = handle.and_then(map).is_ok();
            if entry.is_mapped {
                self.stale.remove(&chunk);
            }
        }
    }

    pub fn readers(&self) -> &[Ordinal] {
        &self.readers
    }

    /// Lets another GPU use all the chunks, now and from now on.
    pub fn add_reader(&mut self, ordinal: Ordinal) -> Result<(), Status> {
        if self.readers.contains(&ordinal) {
            return Ok(());
        }
        let access = access_for(&[ordinal]);
        for (&chunk, _) in self.entries.iter().filter(|(_, entry)| entry.is_mapped) {
            physical::set_access(chunk::start_of(chunk), CHUNK_BYTES, &access)?;
        }
        self.readers.push(ordinal);
        Ok(())
    }
}

fn access_for(readers: &[Ordinal]) -> Vec<CUmemAccessDesc_v1> {
    readers.iter().copied().map(physical::read_and_write).collect()
}
