//! Reads the `ioctl`s by which the driver's library takes memory from its kernel module, the resource manager.
//!
//! The offsets are those of drivers from 535 on (`nvos.h` in NVIDIA's open kernel modules). Anything else is ignored.

use std::ffi::c_ulong;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const VIDEO_MEMORY: u32 = 0x40;
const DEVICE: u32 = 0x80;
const SUBDEVICE: u32 = 0x2080;
const GET_UUID: u32 = 0x2080_014a;
const NO_MEMORY: u32 = 0x51;

/// Only the 48-byte allocation request shows by its size that the layouts are the known ones.
static LAYOUT_IS_KNOWN: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub client: u32,
    pub handle: u32,
}

pub enum Outcome {
    /// A device, or the subdevice under one.
    Device {
        object: Object,
        parent: Object,
    },
    Uuid {
        subdevice: Object,
        uuid: u128,
    },
    Block {
        object: Object,
        parent: Object,
        bytes: u64,
    },
    NoMemory {
        parent: Object,
    },
    Freed(Object),
}

#[derive(Clone, Copy)]
enum Shape {
    /// The size is in the parameters that it points to.
    Block,
    HeapBlock,
    HeapFree,
    Device,
    Free,
    Uuid,
}

/// A request that concerns us, borrowed for the length of its `ioctl`.
pub struct Request {
    arguments: *mut u8,
    shape: Shape,
    status_offset: usize,
}

impl Request {
    /// # Safety
    /// `arguments` must be what the program passed to `ioctl` with that `number`.
    #[inline]
    pub unsafe fn recognise(number: c_ulong, arguments: *mut u8) -> Option<Self> {
        let (kind, command, size, direction) =
            (number >> 8 & 0xff, number & 0xff, number >> 16 & 0x3fff, number >> 30 & 3);
        // Framebuffers use the letter too, but with no size or direction.
        if kind != c_ulong::from(b'F') || direction != 3 || arguments.is_null() {
            return None;
        }
        if (command, size) == (0x2b, 48) {
            LAYOUT_IS_KNOWN.store(true, Relaxed);
        } else if !LAYOUT_IS_KNOWN.load(Relaxed) {
            return None;
        }
        let raw = Self { arguments, shape: Shape::Free, status_offset: 0 };
        let (shape, status_offset) = match (command, size) {
            (0x2b, 32 | 48) => match raw.field::<u32>(12) {
                VIDEO_MEMORY if !raw.parameters().is_null() => (Shape::Block, if size == 48 { 40 } else { 28 }),
                DEVICE | SUBDEVICE => (Shape::Device, if size == 48 { 40 } else { 28 }),
                _ => return None,
            },
            (0x4a, 184) => match raw.field::<u32>(8) {
                // In video memory, and not just addresses.
                2 if raw.field::<u32>(56) >> 25 & 3 == 0 && raw.field::<u32>(52) & 0x8_0000 == 0 => {
                    (Shape::HeapBlock, 20)
                }
                3 => (Shape::HeapFree, 20),
                _ => return None,
            },
            (0x29, 16) => (Shape::Free, 12),
            (0x2a, 32)
                if raw.field::<u32>(8) == GET_UUID && raw.field::<u32>(24) >= 28 && !raw.parameters().is_null() =>
            {
                (Shape::Uuid, 28)
            }
            _ => return None,
        };
        Some(Self { arguments, shape, status_offset })
    }

    fn field<T>(&self, offset: usize) -> T {
        // SAFETY: each offset lies within the size that the request's number states.
        unsafe { self.arguments.add(offset).cast::<T>().read_unaligned() }
    }

    fn parameters(&self) -> *const u8 {
        self.field(16)
    }

    fn parameter<T>(&self, offset: usize) -> T {
        // SAFETY: the pointer was checked, and each offset lies within the parameters of the request's class.
        unsafe { self.parameters().add(offset).cast::<T>().read_unaligned() }
    }

    fn object(&self, offset: usize) -> Object {
        Object { client: self.field(0), handle: self.field(offset) }
    }

    /// The device and size of a request for video memory. Afterwards the size is the one granted.
    pub fn block(&self) -> Option<(Object, u64)> {
        match self.shape {
            Shape::Block => Some((self.object(4), self.parameter(64))),
            Shape::HeapBlock => Some((self.object(4), self.field(88))),
            _ => None,
        }
    }

    /// Gives the kernel's own answer for a full card, to a request that is then not sent.
    pub fn answer_no_memory(&self) {
        // SAFETY: the status is the request's output field.
        unsafe { self.arguments.add(self.status_offset).cast::<u32>().write_unaligned(NO_MEMORY) }
    }

    /// What happened, once the `ioctl` has returned zero.
    pub fn outcome(&self) -> Option<Outcome> {
        match (self.field(self.status_offset), self.shape) {
            (NO_MEMORY, _) => self.block().map(|(parent, _)| Outcome::NoMemory { parent }),
            (1.., _) => None,
            (_, Shape::Block) => {
                self.block().map(|(parent, bytes)| Outcome::Block { object: self.object(8), parent, bytes })
            }
            (_, Shape::HeapBlock) => {
                self.block().map(|(parent, bytes)| Outcome::Block { object: self.object(44), parent, bytes })
            }
            (_, Shape::Device) => Some(Outcome::Device { object: self.object(8), parent: self.object(4) }),
            (_, Shape::Free) => Some(Outcome::Freed(self.object(8))),
            (_, Shape::HeapFree) => Some(Outcome::Freed(self.object(44))),
            (_, Shape::Uuid) => {
                let is_binary = self.parameter::<u32>(8) == 16;
                is_binary
                    .then(|| Outcome::Uuid { subdevice: self.object(4), uuid: u128::from_be_bytes(self.parameter(12)) })
            }
        }
    }
}
