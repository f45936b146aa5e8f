//! The driver calls that the hook makes itself. They go straight to the driver, past the hook's own wrappers.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use super::{Location, NOT_INITIALIZED, PhysicalProperties, SUCCESS, Status, library};
use crate::linker::Cached;
use crate::{process, sys};

pub const LEGACY_STREAM: usize = 1;
pub const PER_THREAD_STREAM: usize = 2;
const NOT_READY: Status = 600;

/// Calls a driver function by its exported name, with the argument types that `cuda.h` gives it.
macro_rules! driver {
    ($name:literal, $($value:expr => $type:ty),*) => {{
        static ADDRESS: Cached = Cached::new();
        type Function = unsafe extern "C" fn($($type),*) -> Status;
        match ADDRESS.get_or(|| sys::keeping_errno(|| library::CUDA.symbol($name))) {
            // SAFETY: each use states the function's signature, and passes pointers to locals or driver handles.
            Some(address) => match unsafe { std::mem::transmute::<usize, Function>(address)($($value),*) } {
                SUCCESS => Ok(()),
                error => Err(error),
            },
            None => Err(NOT_INITIALIZED),
        }
    }};
}

/// Gives `call` somewhere to put its result.
#[inline]
fn fetch<T: Default>(call: impl FnOnce(*mut T) -> Result<(), Status>) -> Result<T, Status> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}

/// One more than the job's index for each of this process's device ordinals.
static GPU_BY_ORDINAL: [AtomicU8; 64] = [const { AtomicU8::new(0) }; 64];
static ORDINALS_SEEN: AtomicU64 = AtomicU64::new(0);

#[inline]
pub fn known_gpu(ordinal: i32) -> Option<u8> {
    GPU_BY_ORDINAL.get(usize::try_from(ordinal).ok()?)?.load(Relaxed).checked_sub(1)
}

#[inline]
pub fn gpu_of(ordinal: i32) -> Option<u8> {
    known_gpu(ordinal).or_else(|| introduce(ordinal))
}

pub fn ordinal_of(gpu: u8) -> Option<i32> {
    GPU_BY_ORDINAL.iter().position(|known| known.load(Relaxed) == gpu + 1).map(|ordinal| ordinal as i32)
}

#[cold]
fn introduce(ordinal: i32) -> Option<u8> {
    let (job, known) = (process::job()?, GPU_BY_ORDINAL.get(usize::try_from(ordinal).ok()?)?);
    let card = fetch(|uuid| driver!(c"cuDeviceGetUuid", uuid => *mut [u8; 16], ordinal => i32));
    let instance = fetch(|uuid| driver!(c"cuDeviceGetUuid_v2", uuid => *mut [u8; 16], ordinal => i32));
    let uuid = instance.or(card).ok()?;
    let index = job.gpu_index(u128::from_be_bytes(uuid))?;
    let gpu = &job.gpus[index];
    gpu.is_mig.set(card.is_ok_and(|card| card != uuid).into());
    let mut name = [0_u8; 96];
    if !gpu.total_bytes.is_set()
        && driver!(c"cuDeviceGetName", name.as_mut_ptr() => *mut u8, 95 => i32, ordinal => i32).is_ok()
    {
        gpu.name.set(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_bytes());
    }
    gpu.sm_count.set(attribute(ordinal, 16).unwrap_or(0) as u64);
    gpu.threads_per_sm.set(attribute(ordinal, 39).unwrap_or(0) as u64);
    gpu.total_bytes.set(fetch(|bytes| driver!(c"cuDeviceTotalMem_v2", bytes => *mut u64, ordinal => i32)).unwrap_or(0));
    known.store(index as u8 + 1, Relaxed);
    ORDINALS_SEEN.fetch_or(1 << ordinal, Relaxed);
    Some(index as u8)
}

fn attribute(ordinal: i32, attribute: i32) -> Option<i32> {
    fetch(|value| driver!(c"cuDeviceGetAttribute", value => *mut i32, attribute => i32, ordinal => i32)).ok()
}

/// The host memory nearest to a GPU.
pub fn host_near(ordinal: i32) -> Location {
    Location { kind: Location::HOST_NUMA, id: attribute(ordinal, 134).unwrap_or(0).max(0) }
}

pub fn current_context() -> Option<usize> {
    fetch(|context| driver!(c"cuCtxGetCurrent", context => *mut usize)).ok().filter(|&context| context != 0)
}

pub fn current_gpu() -> Option<u8> {
    gpu_of(fetch(|ordinal| driver!(c"cuCtxGetDevice", ordinal => *mut i32)).ok()?)
}

pub fn in_context<T>(context: usize, work: impl FnOnce() -> T) -> Option<T> {
    driver!(c"cuCtxPushCurrent_v2", context => usize).ok()?;
    let result = work();
    let _ = fetch(|popped| driver!(c"cuCtxPopCurrent_v2", popped => *mut usize));
    Some(result)
}

#[inline]
pub fn gpu_of_stream(stream: usize) -> Option<u8> {
    let seen = ORDINALS_SEEN.load(Relaxed);
    if seen.is_power_of_two() {
        return gpu_of(seen.trailing_zeros() as i32);
    }
    match fetch(|context| driver!(c"cuStreamGetCtx", stream => usize, context => *mut usize)) {
        Ok(context) if Some(context) != current_context() => in_context(context, current_gpu)?,
        _ => current_gpu(),
    }
}

pub fn primary_context_is_active(ordinal: i32) -> Option<bool> {
    let mut flags = 0;
    let active = fetch(
        |active| driver!(c"cuDevicePrimaryCtxGetState", ordinal => i32, &raw mut flags => *mut u32, active => *mut i32),
    );
    active.ok().map(|active| active != 0)
}

/// On the current context's real card.
pub fn free_bytes() -> Option<u64> {
    let mut total = 0;
    fetch(|free| driver!(c"cuMemGetInfo_v2", free => *mut u64, &raw mut total => *mut u64)).ok()
}

/// A launch takes either kind of handle. Drivers before CUDA 12.3 name neither.
pub fn kernel_name(handle: usize) -> Option<Vec<u8>> {
    let as_kernel = || fetch(|name| driver!(c"cuKernelGetName", name => *mut usize, handle => usize));
    let name =
        fetch(|name| driver!(c"cuFuncGetName", name => *mut usize, handle => usize)).or_else(|_| as_kernel()).ok()?;
    // SAFETY: the driver returns a C string that lasts as long as the kernel.
    (name != 0).then(|| unsafe { CStr::from_ptr(name as *const c_char) }.to_bytes().into())
}

#[inline]
pub fn is_capturing(stream: usize) -> bool {
    stream != LEGACY_STREAM
        && fetch(|status| driver!(c"cuStreamIsCapturing", stream => usize, status => *mut i32))
            .is_ok_and(|status| status != 0)
}

/// Lets this thread query events without spoiling a graph capture on another.
pub fn beside_captures<T>(work: impl FnOnce() -> T) -> T {
    const RELAXED: i32 = 2;
    let exchange = |mode: &mut i32| driver!(c"cuThreadExchangeStreamCaptureMode", mode => *mut i32);
    let mut mode = RELAXED;
    let exchanged = exchange(&mut mode);
    let result = work();
    let _ = exchanged.and_then(|()| exchange(&mut mode));
    result
}

pub fn synchronize_context() -> Result<(), Status> {
    driver!(c"cuCtxSynchronize",)
}

pub fn synchronize_stream(stream: usize) -> Result<(), Status> {
    driver!(c"cuStreamSynchronize", stream => usize)
}

/// Marks the work that is in a stream now.
pub struct Event(usize);

impl Event {
    pub fn record(stream: usize) -> Result<Self, Status> {
        const DISABLE_TIMING: u32 = 2;
        let event = Self(fetch(|event| driver!(c"cuEventCreate", event => *mut usize, DISABLE_TIMING => u32))?);
        match driver!(c"cuEventRecord", event.0 => usize, stream => usize) {
            Ok(()) => Ok(event),
            Err(error) => {
                event.destroy();
                Err(error)
            }
        }
    }

    pub fn is_pending(&self) -> bool {
        driver!(c"cuEventQuery", self.0 => usize) == Err(NOT_READY)
    }

    pub fn wait(&self) {
        let _ = driver!(c"cuEventSynchronize", self.0 => usize);
    }

    pub fn hold_back(&self, stream: usize) -> Result<(), Status> {
        driver!(c"cuStreamWaitEvent", stream => usize, self.0 => usize, 0 => u32)
    }

    /// Not `Drop`: an event whose context has ended is gone already, and none may be destroyed under the hook's lock.
    pub fn destroy(self) {
        let _ = driver!(c"cuEventDestroy_v2", self.0 => usize);
    }
}

pub fn reserve_addresses(len: u64) -> Result<u64, Status> {
    fetch(|address| driver!(c"cuMemAddressReserve", address => *mut u64, len => u64, 0 => u64, 0 => u64, 0 => u64))
}

pub fn free_addresses(address: u64, len: u64) {
    let _ = driver!(c"cuMemAddressFree", address => u64, len => u64);
}

pub fn create_physical(len: u64, location: Location) -> Result<u64, Status> {
    let properties = &PhysicalProperties::at(location);
    fetch(|handle| driver!(c"cuMemCreate", handle => *mut u64, len => u64, properties => &PhysicalProperties, 0 => u64))
}

pub fn release_physical(handle: u64) {
    let _ = driver!(c"cuMemRelease", handle => u64);
}

pub fn map(address: u64, len: u64, handle: u64) -> Result<(), Status> {
    driver!(c"cuMemMap", address => u64, len => u64, 0 => u64, handle => u64, 0 => u64)
}

pub fn unmap(address: u64, len: u64) {
    let _ = driver!(c"cuMemUnmap", address => u64, len => u64);
}

pub fn allow_access(address: u64, len: u64, ordinal: i32) -> Result<(), Status> {
    const READ_WRITE: i32 = 3;
    let access = [Location::DEVICE, ordinal, READ_WRITE];
    driver!(c"cuMemSetAccess", address => u64, len => u64, &raw const access => *const [i32; 3], 1 => usize)
}
