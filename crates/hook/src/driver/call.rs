//! How the hook calls the driver itself. It goes straight there, past its own wrappers.

use std::ffi::CStr;
use std::sync::OnceLock;

use super::bindings::CUresult;
use super::library;
use crate::os::sys;

/// Every function that `driver!` is used with.
const NAMES: &[&CStr] = &[
    c"cuCtxGetCurrent",
    c"cuCtxGetDevice",
    c"cuCtxGetFlags",
    c"cuCtxPopCurrent_v2",
    c"cuCtxPushCurrent_v2",
    c"cuCtxRecordEvent",
    c"cuCtxSetFlags",
    c"cuCtxSynchronize",
    c"cuDeviceGetAttribute",
    c"cuDeviceGetMemPool",
    c"cuDeviceGetName",
    c"cuDeviceGetUuid",
    c"cuDeviceGetUuid_v2",
    c"cuDevicePrimaryCtxGetState",
    c"cuDeviceTotalMem_v2",
    c"cuDriverGetVersion",
    c"cuEventCreate",
    c"cuEventDestroy_v2",
    c"cuEventElapsedTime",
    c"cuEventQuery",
    c"cuEventRecord",
    c"cuEventSynchronize",
    c"cuFuncGetName",
    c"cuFuncGetParamInfo",
    c"cuKernelGetName",
    c"cuKernelGetParamInfo",
    c"cuMemAddressFree",
    c"cuMemAddressReserve",
    c"cuMemCreate",
    c"cuMemExportToShareableHandle",
    c"cuMemGetInfo_v2",
    c"cuMemImportFromShareableHandle",
    c"cuMemMap",
    c"cuMemPoolGetAttribute",
    c"cuMemRelease",
    c"cuMemSetAccess",
    c"cuMemUnmap",
    c"cuMemcpyAsync",
    c"cuMemcpyPeerAsync",
    c"cuPointerGetAttribute",
    c"cuStreamCreate",
    c"cuStreamGetCtx",
    c"cuStreamGetId",
    c"cuStreamIsCapturing",
    c"cuStreamSynchronize",
    c"cuStreamWaitEvent",
    c"cuThreadExchangeStreamCaptureMode",
];

static ADDRESSES: OnceLock<Vec<Option<usize>>> = OnceLock::new();

/// A lookup takes the dynamic linker's lock, whose holder may be calling CUDA from a library's constructor. So code
/// that calls the driver under a lock of its own must have had this done first.
pub fn look_up_all() {
    // Not `get_or_init`: a thread that waited in it might hold the linker's lock.
    if ADDRESSES.get().is_none() {
        let _ = ADDRESSES.set(sys::keeping_errno(|| NAMES.iter().map(|name| library::CUDA.symbol(name)).collect()));
    }
}

#[cold]
pub(super) fn address_of(name: &CStr) -> Option<usize> {
    match (ADDRESSES.get(), NAMES.iter().position(|&known| known == name)) {
        (Some(addresses), Some(index)) => addresses[index],
        _ => sys::keeping_errno(|| library::CUDA.symbol(name)),
    }
}

/// Calls a driver function by its exported name and the signature that goes with that.
macro_rules! driver {
    ($name:literal as $signature:ty $(, $argument:expr)*) => {{
        static ADDRESS: $crate::os::linker::Cached = $crate::os::linker::Cached::new();
        let address = ADDRESS.get_or(|| $crate::driver::call::address_of($name)).unwrap_or(0);
        // SAFETY: the export has this signature, and each use passes pointers to locals or the driver's own handles.
        let status = unsafe {
            match std::mem::transmute::<usize, $signature>(address) {
                Some(function) => function($($argument),*),
                None => CUDA_ERROR_NOT_INITIALIZED,
            }
        };
        if status == CUDA_SUCCESS { Ok(()) } else { Err(status) }
    }};
}
pub(super) use driver;

/// Gives `call` somewhere to put its result.
#[inline]
pub(super) fn fetch<T: Default>(call: impl FnOnce(*mut T) -> Result<(), CUresult>) -> Result<T, CUresult> {
    let mut value = T::default();
    call(&raw mut value)?;
    Ok(value)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn the_list_has_every_function_that_is_called() {
        let sources = [include_str!("api.rs"), include_str!("physical.rs"), include_str!("streams.rs")].concat();
        let called: BTreeSet<&str> = sources.split('"').filter(|text| text.starts_with("cu")).collect();
        assert_eq!(called, super::NAMES.iter().map(|name| name.to_str().unwrap()).collect());
    }
}
