//! The hook's own calls about devices, contexts and kernels.

use std::ffi::CStr;

use vramscope_model::work::{Kernel, Stream};

use super::bindings::*;
use super::call::{driver, fetch};

pub type Status = CUresult;
pub const SUCCESS: Status = CUDA_SUCCESS;
pub const OUT_OF_MEMORY: Status = CUDA_ERROR_OUT_OF_MEMORY;
pub const INVALID_VALUE: Status = CUDA_ERROR_INVALID_VALUE;
pub const NOT_SUPPORTED: Status = CUDA_ERROR_NOT_SUPPORTED;
pub const NOT_INITIALIZED: Status = CUDA_ERROR_NOT_INITIALIZED;

/// What the driver would return for this outcome.
#[inline]
pub fn status_of(result: Result<(), Status>) -> Status {
    result.err().unwrap_or(SUCCESS)
}

/// A context's handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Context(pub usize);

/// A device as this process numbers it, which depends on `CUDA_VISIBLE_DEVICES`.
pub type Ordinal = i32;

/// The UUID of the whole card.
pub fn card_uuid(ordinal: Ordinal) -> Option<[u8; 16]> {
    fetch::<[u8; 16]>(|uuid| driver!(c"cuDeviceGetUuid" as PFN_cuDeviceGetUuid_v9020, uuid.cast(), ordinal)).ok()
}

/// The UUID of the MIG instance if the device is one, and otherwise of the card.
pub fn instance_uuid(ordinal: Ordinal) -> Option<[u8; 16]> {
    fetch::<[u8; 16]>(|uuid| driver!(c"cuDeviceGetUuid_v2" as PFN_cuDeviceGetUuid_v11040, uuid.cast(), ordinal)).ok()
}

pub fn device_name(ordinal: Ordinal, buffer: &mut [u8; 96]) -> Option<&CStr> {
    driver!(c"cuDeviceGetName" as PFN_cuDeviceGetName_v2000, buffer.as_mut_ptr().cast(), 95, ordinal).ok()?;
    CStr::from_bytes_until_nul(buffer).ok()
}

pub fn total_bytes(ordinal: Ordinal) -> Option<u64> {
    let bytes = fetch(|bytes| driver!(c"cuDeviceTotalMem_v2" as PFN_cuDeviceTotalMem_v3020, bytes, ordinal));
    Some(bytes.ok()? as u64)
}

pub fn attribute(ordinal: Ordinal, which: CUdevice_attribute) -> Option<i32> {
    fetch(|value| driver!(c"cuDeviceGetAttribute" as PFN_cuDeviceGetAttribute_v2000, value, which, ordinal)).ok()
}

/// 12050 for CUDA 12.5.
pub fn cuda_version() -> Option<i32> {
    fetch(|version| driver!(c"cuDriverGetVersion" as PFN_cuDriverGetVersion_v2020, version)).ok()
}

pub fn current_pool(ordinal: Ordinal) -> Option<usize> {
    fetch(|pool: *mut usize| driver!(c"cuDeviceGetMemPool" as PFN_cuDeviceGetMemPool_v11020, pool.cast(), ordinal)).ok()
}

/// For the attributes that are counts of bytes.
pub fn pool_figure(pool: usize, which: CUmemPool_attribute) -> Option<u64> {
    let ask = |bytes: *mut u64| {
        driver!(c"cuMemPoolGetAttribute" as PFN_cuMemPoolGetAttribute_v11020, pool as _, which, bytes.cast())
    };
    fetch(ask).ok()
}

pub fn current_context() -> Option<Context> {
    match fetch::<usize>(|context| driver!(c"cuCtxGetCurrent" as PFN_cuCtxGetCurrent_v4000, context.cast())) {
        Ok(0) | Err(_) => None,
        Ok(context) => Some(Context(context)),
    }
}

pub fn current_ordinal() -> Option<Ordinal> {
    fetch(|ordinal| driver!(c"cuCtxGetDevice" as PFN_cuCtxGetDevice_v2000, ordinal)).ok()
}

pub fn context_of(stream: Stream) -> Option<Context> {
    let ask = |out: *mut usize| driver!(c"cuStreamGetCtx" as PFN_cuStreamGetCtx_v9020, stream.0 as _, out.cast());
    fetch(ask).ok().map(Context)
}

/// `None` if the context cannot be made current.
pub fn in_context<T>(context: Context, work: impl FnOnce() -> T) -> Option<T> {
    driver!(c"cuCtxPushCurrent_v2" as PFN_cuCtxPushCurrent_v4000, context.0 as _).ok()?;
    let result = work();
    let _ = fetch::<usize>(|popped| driver!(c"cuCtxPopCurrent_v2" as PFN_cuCtxPopCurrent_v4000, popped.cast()));
    Some(result)
}

pub fn primary_context_is_active(ordinal: Ordinal) -> Option<bool> {
    let (mut flags, mut active) = (0, 0);
    driver!(c"cuDevicePrimaryCtxGetState" as PFN_cuDevicePrimaryCtxGetState_v7000, ordinal, &mut flags, &mut active)
        .ok()?;
    Some(active != 0)
}

/// Makes every synchronous copy and fill of the current context wait until it is done.
pub fn make_memory_operations_synchronous() -> Result<(), Status> {
    let flags = fetch(|flags| driver!(c"cuCtxGetFlags" as PFN_cuCtxGetFlags_v7000, flags))?;
    // `CU_CTX_MAP_HOST` is deprecated, and in force whether it is given or not.
    driver!(c"cuCtxSetFlags" as PFN_cuCtxSetFlags_v12010, flags & !CU_CTX_MAP_HOST | CU_CTX_SYNC_MEMOPS)
}

/// `None` unless the address is of device memory.
pub fn ordinal_at(address: u64) -> Option<Ordinal> {
    let ask = |which| {
        let into = |out: *mut i32| {
            driver!(c"cuPointerGetAttribute" as PFN_cuPointerGetAttribute_v4000, out.cast(), which, address)
        };
        fetch(into).ok()
    };
    if ask(CU_POINTER_ATTRIBUTE_MEMORY_TYPE)? != CU_MEMORYTYPE_DEVICE as i32 {
        return None;
    }
    ask(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
}

/// On the current context's real card.
pub fn free_bytes() -> Option<u64> {
    let (mut free, mut total) = (0, 0);
    driver!(c"cuMemGetInfo_v2" as PFN_cuMemGetInfo_v3020, &mut free, &mut total).ok()?;
    Some(free as u64)
}

/// Drivers before CUDA 12.3 give no names.
pub fn kernel_name(kernel: Kernel) -> Option<Vec<u8>> {
    let mut name = std::ptr::null();
    driver!(c"cuFuncGetName" as PFN_cuFuncGetName_v12030, &mut name, kernel.0 as _)
        .or_else(|_| driver!(c"cuKernelGetName" as PFN_cuKernelGetName_v12030, &mut name, kernel.0 as _))
        .ok()?;
    // SAFETY: the driver returns a C string that lasts as long as the kernel.
    Some(unsafe { CStr::from_ptr(name.as_ref()?) }.to_bytes().into())
}

/// The size of a kernel's parameter. It fails past the last one, and with drivers before CUDA 12.4.
pub fn parameter_size(kernel: Kernel, index: usize) -> Option<usize> {
    let (handle, mut offset, mut size) = (kernel.0, 0, 0);
    driver!(c"cuFuncGetParamInfo" as PFN_cuFuncGetParamInfo_v12040, handle as _, index, &mut offset, &mut size)
        .or_else(|_| {
            driver!(
                c"cuKernelGetParamInfo" as PFN_cuKernelGetParamInfo_v12040,
                handle as _,
                index,
                &mut offset,
                &mut size
            )
        })
        .ok()?;
    Some(size)
}

#[inline]
pub fn is_capturing(stream: Stream) -> bool {
    if stream == Stream::LEGACY {
        return false;
    }
    let status = fetch(|out| driver!(c"cuStreamIsCapturing" as PFN_cuStreamIsCapturing_v10000, stream.0 as _, out));
    status.is_ok_and(|status| status != CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Lets this thread query events without spoiling a graph capture on another.
pub fn beside_captures<T>(work: impl FnOnce() -> T) -> T {
    let exchange = |mode: &mut CUstreamCaptureMode| {
        driver!(c"cuThreadExchangeStreamCaptureMode" as PFN_cuThreadExchangeStreamCaptureMode_v10010, mode)
    };
    let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    let was_exchanged = exchange(&mut mode).is_ok();
    let result = work();
    if was_exchanged {
        let _ = exchange(&mut mode);
    }
    result
}

/// Waits for all work in `context` or, if there is none or it cannot be made current, in the current one.
pub fn synchronize_context(context: Option<Context>) -> Result<(), Status> {
    let synchronize = || driver!(c"cuCtxSynchronize" as PFN_cuCtxSynchronize_v2000);
    match context.and_then(|context| in_context(context, synchronize)) {
        Some(result) => result,
        None => synchronize(),
    }
}
