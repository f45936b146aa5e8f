//! The physical memory behind chunks: making it, keeping it for reuse, and giving it back.

use std::collections::VecDeque;

use vramscope_model::spill::FRAMES_IN_STOCK;
use vramscope_shm::AccountId;

use crate::driver::api::{self, OUT_OF_MEMORY, Ordinal, Status};
use crate::driver::bindings::*;
use crate::driver::physical::{self, Location};
use crate::ledger::{self, Reservation};
use crate::placement::paging::chunk::CHUNK_BYTES;
use crate::placement::spill::ram;

const STOCK: usize = FRAMES_IN_STOCK as usize;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Gpu,
    Ram,
}

pub struct Frame {
    pub handle: u64,
    pub side: Side,
    /// A second address for it, which copies use. So they can run while the program's address is being remapped.
    window: Option<u64>,
}

impl Frame {
    pub fn window(&mut self, ordinal: Ordinal) -> Result<u64, Status> {
        if let Some(window) = self.window {
            return Ok(window);
        }
        let window = physical::reserve_addresses(CHUNK_BYTES)?;
        let access = [physical::read_and_write(ordinal)];
        if let Err(error) = physical::map_with_access(window, CHUNK_BYTES, self.handle, &access) {
            let _ = physical::free_addresses(window, CHUNK_BYTES);
            return Err(error);
        }
        Ok(*self.window.insert(window))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub on_gpu: u64,
    pub in_ram: u64,
}

pub struct Frames {
    gpu: u8,
    ordinal: Ordinal,
    /// Of all that exist.
    counts: Counts,
    /// The one that was freed first comes first, since a copy may still be reading the last.
    free_on_gpu: VecDeque<Frame>,
    free_in_ram: VecDeque<Frame>,
    /// The one frame that stands behind every empty chunk.
    scratch: Option<Frame>,
    /// RAM that is set aside for frames that do not exist yet, and how many.
    promise: Option<Reservation>,
    promised_count: u64,
}

impl Frames {
    pub fn new(gpu: u8, ordinal: Ordinal) -> Self {
        let (free_on_gpu, free_in_ram, counts) = Default::default();
        Self { gpu, ordinal, counts, free_on_gpu, free_in_ram, scratch: None, promise: None, promised_count: 0 }
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    fn free(&mut self, side: Side) -> &mut VecDeque<Frame> {
        match side {
            Side::Gpu => &mut self.free_on_gpu,
            Side::Ram => &mut self.free_in_ram,
        }
    }

    pub fn take(&mut self, side: Side) -> Result<Frame, Status> {
        self.free(side).pop_front().map_or_else(|| self.create(side), Ok)
    }

    /// Call this before a frame is taken for a copy. It is only for speed, so it may fail.
    pub fn stock(&mut self, side: Side) {
        if self.free(side).len() < STOCK
            && let Ok(frame) = self.create(side)
        {
            self.free(side).push_front(frame);
        }
    }

    pub fn give(&mut self, frame: Frame) {
        self.free(frame.side).push_back(frame);
    }

    /// Gives back the free frames on the GPU, which are quick to make again. No copy may be running.
    pub fn release_free_on_gpu(&mut self) {
        let in_use = self.counts.on_gpu - self.free_on_gpu.len() as u64;
        let may_swap = self.counts.in_ram > 0;
        self.release_free(Side::Gpu, in_use + u64::from(may_swap));
    }

    /// It is on the GPU if it can be, where mapping it takes a twentieth of the time.
    pub fn scratch(&mut self) -> Result<&mut Frame, Status> {
        let frame = match self.scratch.take() {
            Some(frame) => frame,
            None => self.take(Side::Gpu).or_else(|_| self.take(Side::Ram))?,
        };
        Ok(self.scratch.insert(frame))
    }

    /// No chunk may be mapped to it.
    pub fn give_up_scratch(&mut self) {
        if let Some(frame) = self.scratch.take() {
            self.give(frame);
        }
    }

    /// Gives free frames back to the driver, until there are only `kept_count` on that side. No copy may be running.
    pub fn release_free(&mut self, side: Side, kept_count: u64) {
        let (free, count) = match side {
            Side::Gpu => (&mut self.free_on_gpu, &mut self.counts.on_gpu),
            Side::Ram => (&mut self.free_in_ram, &mut self.counts.in_ram),
        };
        while *count > kept_count
            && let Some(frame) = free.pop_back()
        {
            if let Some(window) = frame.window {
                physical::unmap(window, CHUNK_BYTES);
                let _ = physical::free_addresses(window, CHUNK_BYTES);
            }
            physical::release(frame.handle);
            *count -= 1;
        }
    }

    /// Sets RAM aside so that there can be this many frames in it, and returns false if it cannot be spared.
    pub fn promise_ram(&mut self, frame_count: u64) -> bool {
        let (before, wanted) = (self.promised_count, frame_count.saturating_sub(self.counts.in_ram));
        if wanted > before {
            let Some(more) = ram::reserve(self.gpu, (wanted - before) * CHUNK_BYTES) else { return false };
            self.set_promise(wanted);
            ledger::with(|keeper| keeper.end_reservation(more));
        } else if wanted < before {
            self.set_promise(wanted);
        }
        true
    }

    fn set_promise(&mut self, frame_count: u64) {
        let old = self.promise.take();
        self.promised_count = frame_count;
        self.promise = ledger::with(|keeper| {
            let new = keeper.reserve(AccountId::Spilled(self.gpu), frame_count * CHUNK_BYTES);
            if let Some(old) = old {
                keeper.end_reservation(old);
            }
            new
        });
    }

    fn create(&mut self, side: Side) -> Result<Frame, Status> {
        let handle = match side {
            Side::Gpu => create_shareable(Location::Device(self.ordinal))?,
            Side::Ram => {
                if self.promised_count == 0 && !self.promise_ram(self.counts.in_ram + 1) {
                    return Err(OUT_OF_MEMORY);
                }
                let handle = create_shareable(Location::HostNear(self.ordinal))?;
                self.set_promise(self.promised_count - 1);
                handle
            }
        };
        match side {
            Side::Gpu => self.counts.on_gpu += 1,
            Side::Ram => self.counts.in_ram += 1,
        }
        Ok(Frame { handle, side, window: None })
    }
}

/// An ordinary allocation can be given to another process or to a network card. A frame can only if it was made so,
/// which not every driver allows.
fn create_shareable(location: Location) -> Result<u64, Status> {
    let mut properties = physical::properties(location);
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    if let Location::Device(ordinal) = location {
        let supports_rdma = api::attribute(ordinal, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
        properties.allocFlags.gpuDirectRDMACapable = (supports_rdma == Some(1)).into();
    }
    match physical::create_with(CHUNK_BYTES, &properties) {
        Err(error) if error != OUT_OF_MEMORY => physical::create(CHUNK_BYTES, location),
        result => result,
    }
}
