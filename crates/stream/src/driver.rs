//! The driver calls that the pipeline makes, with owners for what they create.
//!
//! cudarc's own owning types cannot stand for a context that a C or Python caller made. Everything here must be
//! created, used and dropped while its [`Context`] is entered.

use crate::{CudaError, Error};
use cudarc::driver::sys::{self, CUevent_flags, CUpointer_attribute};
use cudarc::driver::{CudaContext, DriverError};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

/// The driver hands out device memory in multiples of this.
pub(crate) const GRANULARITY: usize = 2 << 20;

/// Every function that this file calls. cudarc panics on the first call of one that the driver lacks.
const FUNCTIONS: &str = "cuInit cuGetErrorString cuDeviceGet cuDeviceGetAttribute cuDevicePrimaryCtxRetain \
    cuDevicePrimaryCtxRelease_v2 cuCtxGetCurrent cuCtxSetCurrent cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 \
    cuCtxSynchronize cuMemGetInfo_v2 cuMemAlloc_v2 cuMemFree_v2 cuMemHostAlloc cuMemFreeHost cuMemHostRegister_v2 \
    cuMemHostUnregister cuPointerGetAttributes cuStreamCreate cuStreamDestroy_v2 cuStreamWaitEvent \
    cuStreamSynchronize cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuEventCreate cuEventRecord cuEventSynchronize \
    cuEventDestroy_v2";

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        sys::$function($($argument),*).result().map_err(|error| describe(stringify!($function), error))
    };
}

fn describe(call: &'static str, error: DriverError) -> CudaError {
    let description = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy().into_owned());
    CudaError { call, code: error.0 as u32, description }
}

fn load() -> Result<(), Error> {
    // SAFETY: loading the driver runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        let library = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        return Err(Error::NoDriver(format!("{library} could not be loaded")));
    }
    // SAFETY: the library is present, and the symbols are looked up but not used.
    let lacks = |name: &&str| unsafe { sys::culib().get::<*const c_void>(name.as_bytes()).is_err() };
    if let Some(name) = FUNCTIONS.split_whitespace().find(lacks) {
        return Err(Error::NoDriver(format!("it lacks {name}; CUDA 11 or later is needed")));
    }
    // SAFETY: takes no pointer.
    unsafe { call!(cuInit(0)) }.map_err(|error| Error::NoDriver(error.to_string()))
}

/// The primary context of a GPU. Unlike `CudaContext::new`, this does not panic on a machine with no driver.
pub fn context(device: usize) -> Result<Arc<CudaContext>, Error> {
    load()?;
    let device = i32::try_from(device).map_err(|_| Error::Invalid(format!("there is no GPU {device}")))?;
    Ok(CudaContext::new(device as usize).map_err(|error| describe("CudaContext::new", error))?)
}

/// The CUDA context that a pipeline works in.
pub struct Context {
    handle: usize,
    /// The device whose primary context must be released.
    retained: Option<sys::CUdevice>,
}

impl Context {
    /// The calling thread's context, or the primary context of GPU 0 if it has none.
    ///
    /// # Safety
    /// The thread's context must outlive the result.
    pub unsafe fn current() -> Result<Self, Error> {
        load()?;
        let mut handle = null_mut();
        // SAFETY: writes to a local.
        unsafe { call!(cuCtxGetCurrent(&mut handle)) }?;
        if handle.is_null() { Self::primary(0) } else { Ok(Self { handle: handle as usize, retained: None }) }
    }

    /// The primary context of a GPU, which the CUDA runtime, CuPy and PyTorch use.
    pub fn primary(ordinal: i32) -> Result<Self, Error> {
        load()?;
        let (mut device, mut handle) = (0, null_mut());
        // SAFETY: both write to locals.
        unsafe {
            call!(cuDeviceGet(&mut device, ordinal))?;
            call!(cuDevicePrimaryCtxRetain(&mut handle, device))?;
        }
        Ok(Self { handle: handle as usize, retained: Some(device) })
    }

    /// # Safety
    /// `context` must outlive the result.
    pub(crate) unsafe fn borrowed(context: &CudaContext) -> Result<Self, Error> {
        load()?;
        Ok(Self { handle: context.cu_ctx() as usize, retained: None })
    }

    /// Makes the context current on this thread, until the result is dropped.
    pub(crate) fn enter(&self) -> Result<Entered, CudaError> {
        // SAFETY: the context lives as long as `self`.
        unsafe { call!(cuCtxPushCurrent_v2(self.handle as sys::CUcontext)) }.map(|()| Entered)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(device) = self.retained {
            // SAFETY: balances the retain in `primary`.
            unsafe { sys::cuDevicePrimaryCtxRelease_v2(device) };
        }
    }
}

pub(crate) struct Entered;

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: balances the push in `enter`.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
    }
}

/// Waits for all work in the context.
pub(crate) fn synchronize() -> Result<(), CudaError> {
    // SAFETY: takes no pointer.
    unsafe { call!(cuCtxSynchronize()) }
}

pub(crate) fn free_memory() -> Result<usize, CudaError> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: writes to locals.
    unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free)
}

/// What the driver knows about an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Pageable,
    Pinned { allocation: u64 },
    Managed,
    Device,
}

pub(crate) fn memory_at(address: usize) -> Result<Memory, CudaError> {
    let (mut kind, mut managed, mut allocation) = (0u32, 0u32, 0u64);
    let mut attributes = [
        CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CUpointer_attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID,
    ];
    let mut values = [(&raw mut kind).cast(), (&raw mut managed).cast(), (&raw mut allocation).cast()];
    // SAFETY: each value is large enough for its attribute. The address is looked up, not followed.
    unsafe { call!(cuPointerGetAttributes(3, attributes.as_mut_ptr(), values.as_mut_ptr(), address as u64)) }?;
    Ok(match kind {
        _ if managed != 0 => Memory::Managed,
        _ if kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32 => Memory::Pinned { allocation },
        _ if kind == sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 => Memory::Device,
        _ => Memory::Pageable,
    })
}

pub(crate) struct DeviceBlock {
    pub address: u64,
    pub bytes: usize,
}

impl DeviceBlock {
    pub fn new(bytes: usize) -> Result<Self, CudaError> {
        let mut address = 0;
        if bytes > 0 {
            // SAFETY: writes to a local.
            unsafe { call!(cuMemAlloc_v2(&mut address, bytes)) }?;
        }
        Ok(Self { address, bytes })
    }
}

impl Drop for DeviceBlock {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: the block is ours, and nothing is in flight between passes.
            unsafe { sys::cuMemFree_v2(self.address) };
        }
    }
}

pub(crate) struct PinnedBlock {
    pub address: usize,
}

impl PinnedBlock {
    pub fn new(bytes: usize) -> Result<Self, CudaError> {
        let mut address = null_mut();
        // SAFETY: writes to a local.
        unsafe { call!(cuMemHostAlloc(&mut address, bytes, 0)) }.map(|()| Self { address: address as usize })
    }
}

impl Drop for PinnedBlock {
    fn drop(&mut self) {
        // SAFETY: the block is ours, and nothing is in flight between passes.
        unsafe { sys::cuMemFreeHost(self.address as *mut c_void) };
    }
}

/// The caller's memory, pinned in place.
pub(crate) struct Registration {
    address: usize,
}

impl Registration {
    /// # Safety
    /// The memory must stay mapped until the result is dropped.
    pub unsafe fn new(address: usize, bytes: usize) -> Result<Self, CudaError> {
        // SAFETY: the caller vouches for the memory.
        unsafe { call!(cuMemHostRegister_v2(address as *mut c_void, bytes, 0)) }.map(|()| Self { address })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: balances the registration in `new`.
        unsafe { sys::cuMemHostUnregister(self.address as *mut c_void) };
    }
}

pub(crate) struct Stream {
    handle: usize,
    owned: bool,
}

impl Stream {
    /// A stream that runs beside the default stream.
    pub fn new() -> Result<Self, CudaError> {
        let mut handle = null_mut();
        // SAFETY: writes to a local.
        unsafe { call!(cuStreamCreate(&mut handle, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        Ok(Self { handle: handle as usize, owned: true })
    }

    /// # Safety
    /// The stream must outlive the result.
    pub unsafe fn borrowed(handle: sys::CUstream) -> Self {
        Self { handle: handle as usize, owned: false }
    }

    fn raw(&self) -> sys::CUstream {
        self.handle as sys::CUstream
    }

    pub fn synchronize(&self) -> Result<(), CudaError> {
        // SAFETY: the handle is live.
        unsafe { call!(cuStreamSynchronize(self.raw())) }
    }

    /// Holds back later work in this stream until `event` has happened.
    pub fn wait(&self, event: &Event) -> Result<(), CudaError> {
        // SAFETY: both handles are live.
        unsafe { call!(cuStreamWaitEvent(self.raw(), event.raw(), 0)) }
    }

    /// An event that happens when the work now in this stream has finished.
    pub fn mark(&self) -> Result<Event, CudaError> {
        let event = Event::new(0)?;
        self.record(&event).map(|()| event)
    }

    pub fn record(&self, event: &Event) -> Result<(), CudaError> {
        // SAFETY: both handles are live.
        unsafe { call!(cuEventRecord(event.raw(), self.raw())) }
    }

    /// # Safety
    /// Both ranges must be valid, and free of other writes, until the copy has finished.
    pub unsafe fn upload(&self, device: u64, host: usize, bytes: usize) -> Result<(), CudaError> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { call!(cuMemcpyHtoDAsync_v2(device, host as *const c_void, bytes, self.raw())) }
    }

    /// # Safety
    /// Both ranges must be valid, and free of other writes, until the copy has finished.
    pub unsafe fn download(&self, host: usize, device: u64, bytes: usize) -> Result<(), CudaError> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { call!(cuMemcpyDtoHAsync_v2(host as *mut c_void, device, bytes, self.raw())) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: the stream is ours.
            unsafe { sys::cuStreamDestroy_v2(self.raw()) };
        }
    }
}

pub(crate) struct Event {
    handle: usize,
}

impl Event {
    fn new(flags: u32) -> Result<Self, CudaError> {
        let mut handle = null_mut();
        // SAFETY: writes to a local.
        unsafe { call!(cuEventCreate(&mut handle, flags | CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)) }?;
        Ok(Self { handle: handle as usize })
    }

    /// An event whose waiters sleep instead of spinning.
    pub fn sleeping() -> Result<Self, CudaError> {
        Self::new(CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32)
    }

    fn raw(&self) -> sys::CUevent {
        self.handle as sys::CUevent
    }

    /// Waits on the host. Returns at once if the event was never recorded.
    pub fn synchronize(&self) -> Result<(), CudaError> {
        // SAFETY: the handle is live.
        unsafe { call!(cuEventSynchronize(self.raw())) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the driver keeps it for any stream that still waits on it.
        unsafe { sys::cuEventDestroy_v2(self.raw()) };
    }
}
