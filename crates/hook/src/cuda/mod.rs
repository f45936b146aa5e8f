//! The CUDA driver's API: the calls that the hook stands in front of, and those that it makes itself.

pub mod api;
mod contexts;
#[cfg(not(test))]
pub mod entry_points;
pub mod library;
mod memory;
mod queries;
mod vmm;

pub type Status = i32;
pub const SUCCESS: Status = 0;
pub const OUT_OF_MEMORY: Status = 2;
pub const NOT_INITIALIZED: Status = 3;

/// The real function with the program's own arguments. It may be called more than once.
pub trait Forward: Fn() -> Status {}
impl<F: Fn() -> Status> Forward for F {}

/// `CUmemLocation`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Location {
    pub kind: i32,
    pub id: i32,
}

impl Location {
    pub const DEVICE: i32 = 1;
    pub const HOST_NUMA: i32 = 3;
}

/// How `CUmemAllocationProp` and `CUmemPoolProps` both begin.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Placement {
    pub kind: i32,
    pub handle_types: i32,
    pub location: Location,
}

impl Placement {
    pub const PINNED: i32 = 1;
    pub const MANAGED: i32 = 2;

    pub fn account(self) -> Option<vramscope_shm::AccountId> {
        use vramscope_shm::AccountId;
        match (self.kind, self.location.kind) {
            (Self::MANAGED, _) => Some(AccountId::Managed),
            (_, Location::DEVICE) => api::gpu_of(self.location.id).map(AccountId::Device),
            (_, 2..=4) => Some(AccountId::Pinned),
            _ => None,
        }
    }
}

/// `CUmemAllocationProp`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PhysicalProperties {
    pub placement: Placement,
    windows_metadata: usize,
    compression: u8,
    rdma_capable: u8,
    usage: u16,
    reserved: [u8; 4],
}

impl PhysicalProperties {
    pub fn at(location: Location) -> Self {
        Self { placement: Placement { kind: Placement::PINNED, handle_types: 0, location }, ..Self::default() }
    }
}

/// A pointer argument of a driver call. The driver requires it to be null or valid, and so the hook may use it too.
#[repr(transparent)]
pub struct Argument<T>(*mut T);

impl<T> Clone for Argument<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Argument<T> {}

impl<T: Copy> Argument<T> {
    #[inline]
    pub fn get(self) -> Option<T> {
        // SAFETY: only the program makes these, and what it passes to the driver is null or valid.
        unsafe { self.0.as_ref().copied() }
    }

    pub fn set(self, value: T) {
        // SAFETY: as in `get`.
        if let Some(place) = unsafe { self.0.as_mut() } {
            *place = value;
        }
    }
}
