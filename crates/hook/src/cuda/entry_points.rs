//! Every driver function that the hook wraps.
//!
//! Each is known by its exported name, which fixes its signature. `cuGetProcAddress` takes a base name and a version
//! instead, so its wrapper is chosen by the address that it returns.

use std::ffi::CStr;
use std::sync::OnceLock;

use super::library::{self, Library};
use super::memory::{Array, FlatArray};
use super::{Argument, Forward, Location, NOT_INITIALIZED, PhysicalProperties, Placement, SUCCESS, Status};
use super::{api, contexts, memory, queries, vmm};
use crate::arch::Registers;
use crate::call::{Call, Entry, Kind};
use crate::linker::{self, Cached};
use crate::record::Space;
use crate::{process, sys};

pub struct EntryPoint {
    name: &'static str,
    /// Calls the driver's own function. Handed out in its place.
    wrapper: fn() -> usize,
    driver: Cached,
    /// What the hook's export hides: the driver's function, or another library's wrapper for it.
    next: Cached,
}

impl EntryPoint {
    pub fn named(name: &CStr) -> Option<&'static Self> {
        let name = name.to_bytes_with_nul();
        let may_be_ours = name.starts_with(b"cu") || name.starts_with(b"nvml");
        may_be_ours.then(|| ALL.iter().copied().find(|point| point.name.as_bytes() == name)).flatten()
    }

    fn c_name(&self) -> &CStr {
        CStr::from_bytes_with_nul(self.name.as_bytes()).unwrap_or_default()
    }

    fn library(&self) -> &'static Library {
        if self.name.starts_with("nvml") { &library::NVML } else { &library::CUDA }
    }

    #[inline]
    fn driver(&self) -> Option<usize> {
        self.driver.get_or(|| sys::keeping_errno(|| self.library().symbol(self.c_name())))
    }

    #[inline]
    pub fn next(&self) -> Option<usize> {
        self.next.get_or(|| {
            let next = sys::keeping_errno(|| linker::next_symbol(self.c_name()));
            next.inspect(|&address| self.library().recognise(address)).or_else(|| self.driver())
        })
    }

    /// The address to give a program that has looked this name up and found `address`.
    pub fn stand_in_for(&self, address: usize) -> usize {
        self.library().recognise(address);
        if self.driver() == Some(address) { (self.wrapper)() } else { address }
    }
}

fn get_proc_address(forward: impl Forward, function: Argument<usize>) -> Status {
    static DRIVER_ADDRESSES: OnceLock<Vec<Option<usize>>> = OnceLock::new();
    // Not `get_or_init`: a thread that waited in it might hold the linker's lock, which the lookups need.
    if DRIVER_ADDRESSES.get().is_none() {
        let _ = DRIVER_ADDRESSES.set(ALL.iter().map(|point| point.driver()).collect());
    }
    let status = forward();
    if let (SUCCESS, Some(found), Some(addresses)) = (status, function.get(), DRIVER_ADDRESSES.get())
        && let Some(index) = addresses.iter().position(|&address| address == Some(found))
    {
        function.set((ALL[index].wrapper)());
    }
    status
}

/// Names stream zero for what it means in this entry point.
#[inline(always)]
fn explicit(entry: Entry, stream: usize) -> usize {
    match stream {
        0 if entry.name.ends_with("_ptsz") => api::PER_THREAD_STREAM,
        0 => api::LEGACY_STREAM,
        _ => stream,
    }
}

macro_rules! entry_point {
    ($name:ident ($($argument:ident: $type:ty),*) $entry:ident $forward:ident $body:expr) => {
        #[allow(non_snake_case, unused_variables, clippy::too_many_arguments)]
        mod $name {
            use super::*;

            pub static POINT: EntryPoint = EntryPoint {
                name: concat!(stringify!($name), "\0"),
                wrapper: || wrapper as *const () as usize,
                driver: Cached::new(),
                next: Cached::new(),
            };

            #[unsafe(no_mangle)]
            extern "C" fn $name($($argument: $type),*) -> Status {
                handle(POINT.next(), $($argument),*)
            }

            extern "C" fn wrapper($($argument: $type),*) -> Status {
                handle(POINT.driver(), $($argument),*)
            }

            #[inline(always)]
            fn handle(real: Option<usize>, $($argument: $type),*) -> Status {
                let Some(real) = real else { return NOT_INITIALIZED };
                type Function = unsafe extern "C" fn($($type),*) -> Status;
                // SAFETY: the function of this name has this signature, and gets the program's own arguments.
                let $forward = || unsafe { std::mem::transmute::<usize, Function>(real)($($argument),*) };
                let _until_return = sys::Uncancellable::new();
                if process::job().is_none() || Call::is_in_progress() {
                    return $forward();
                }
                let $entry = Entry { name: stringify!($name), registers: Registers::here() };
                $body
            }
        }
    };
}

macro_rules! entry_points {
    (|$entry:ident, $forward:ident| $($($name:ident)+ : $signature:tt => $body:expr;)*) => {
        $($(entry_point!($name $signature $entry $forward $body);)+)*
        static ALL: &[&EntryPoint] = &[$($(&$name::POINT,)+)*];
    };
}

/// An argument that is only passed on. A function with fewer such arguments ignores the rest, on both ABIs.
type Word = usize;

/// `CUipcMemHandle`, which is passed by value.
#[derive(Clone, Copy)]
#[repr(C)]
struct IpcHandle([u8; 64]);

entry_points! { |entry, forward|
    cuGetProcAddress cuGetProcAddress_v2: (name: Word, function: Argument<usize>, a: Word, b: Word, c: Word)
        => get_proc_address(forward, function);
    cuInit: (flags: Word) => contexts::start(entry, forward);

    cuCtxCreate cuCtxCreate_v2: (a: Word, b: Word, device: i32) => contexts::create(entry, forward, device);
    cuCtxCreate_v3: (a: Word, b: Word, c: Word, d: Word, device: i32) => contexts::create(entry, forward, device);
    cuCtxCreate_v4: (a: Word, b: Word, c: Word, device: i32) => contexts::create(entry, forward, device);
    cuGreenCtxCreate: (a: Word, b: Word, device: i32, c: Word) => contexts::create(entry, forward, device);
    cuDevicePrimaryCtxRetain: (context: Argument<usize>, device: i32)
        => contexts::retain_primary(entry, forward, context, device);
    cuCtxDestroy cuCtxDestroy_v2 cuCtxDetach: (context: usize) => contexts::destroy(entry, forward, context);
    cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2: (device: i32)
        => contexts::end_primary(entry, forward, device, false);
    cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2: (device: i32)
        => contexts::end_primary(entry, forward, device, true);
    cuCtxSetLimit: (limit: i32, bytes: u64) => contexts::set_limit(entry, forward, limit, bytes);

    cuMemAlloc_v2: (pointer: Argument<u64>, bytes: u64) => memory::allocate(entry, forward, pointer, bytes);
    cuMemAllocPitch_v2: (pointer: Argument<u64>, pitch: Argument<u64>, width: u64, height: u64, a: Word)
        => memory::allocate_pitched(entry, forward, pointer, pitch, width, height);
    cuMemAllocManaged: (pointer: Argument<u64>, bytes: u64, a: Word)
        => memory::allocate_managed(entry, forward, pointer, bytes);
    cuMemFree_v2: (address: u64) => memory::free_pointer(entry, forward, address, None);

    cuMemAllocHost_v2 cuMemHostAlloc: (pointer: Argument<u64>, bytes: u64, a: Word)
        => memory::pin(entry, forward, || pointer.get(), bytes);
    cuMemHostRegister cuMemHostRegister_v2: (address: u64, bytes: u64, a: Word)
        => memory::pin(entry, forward, || Some(address), bytes);
    cuMemFreeHost cuMemHostUnregister: (address: u64) => memory::free(entry, forward, Space::Host, address);

    cuArrayCreate_v2: (handle: Argument<u64>, array: Argument<FlatArray>)
        => memory::allocate_array(entry, forward, handle, array.get().map(Array::from), 1);
    cuArray3DCreate_v2: (handle: Argument<u64>, array: Argument<Array>)
        => memory::allocate_array(entry, forward, handle, array.get(), 1);
    cuMipmappedArrayCreate: (handle: Argument<u64>, array: Argument<Array>, levels: u32)
        => memory::allocate_array(entry, forward, handle, array.get(), levels);
    cuArrayDestroy cuMipmappedArrayDestroy: (handle: u64) => memory::free(entry, forward, Space::Array, handle);

    cuMemAllocAsync cuMemAllocAsync_ptsz: (pointer: Argument<u64>, bytes: u64, stream: usize)
        => memory::allocate_from_pool(entry, forward, pointer, bytes, None, explicit(entry, stream));
    cuMemAllocFromPoolAsync cuMemAllocFromPoolAsync_ptsz:
        (pointer: Argument<u64>, bytes: u64, pool: usize, stream: usize)
        => memory::allocate_from_pool(entry, forward, pointer, bytes, Some(pool), explicit(entry, stream));
    cuMemFreeAsync cuMemFreeAsync_ptsz: (address: u64, stream: usize)
        => memory::free_pointer(entry, forward, address, Some(explicit(entry, stream)));
    cuMemPoolCreate: (pool: Argument<usize>, placement: Argument<Placement>)
        => memory::note_pool(entry, forward, pool, placement.get());
    cuDeviceGetDefaultMemPool cuDeviceGetMemPool: (pool: Argument<usize>, id: i32) => {
        let location = Location { kind: Location::DEVICE, id };
        memory::note_pool(entry, forward, pool, Some(Placement { location, ..Placement::default() }))
    };
    cuMemGetDefaultMemPool cuMemGetMemPool: (pool: Argument<usize>, location: Argument<Location>, kind: i32) => {
        let placement = location.get().map(|location| Placement { kind, handle_types: 0, location });
        memory::note_pool(entry, forward, pool, placement)
    };
    cuMemPoolTrimTo cuMemPoolDestroy: (a: Word, b: Word) => memory::trim_pool(entry, forward);

    cuMemCreate: (handle: Argument<u64>, bytes: u64, properties: Argument<PhysicalProperties>, a: Word)
        => vmm::create(entry, forward, handle, bytes, properties.get());
    cuMemRetainAllocationHandle: (handle: Argument<u64>, a: Word) => vmm::retain(forward, handle);
    cuMemRelease: (handle: u64) => memory::free(entry, forward, Space::Physical, handle);
    cuMemMap: (address: u64, len: u64, a: Word, handle: u64, b: Word) => vmm::map(entry, forward, address, len, handle);
    cuMemUnmap: (address: u64, len: u64) => vmm::unmap(entry, forward, address, len);

    cuIpcOpenMemHandle cuIpcOpenMemHandle_v2: (a: Word, handle: IpcHandle, b: Word) => memory::import(entry, forward);
    cuMemImportFromShareableHandle cuMemPoolImportPointer cuImportExternalMemory: (a: Word, b: Word, c: Word)
        => memory::import(entry, forward);
    cuIpcGetMemHandle cuMemPoolExportPointer cuMemExportToShareableHandle: (a: Word, handle: u64, b: Word, c: Word)
        => memory::export(forward, handle);

    cuMemGetInfo_v2: (free: Argument<u64>, total: Argument<u64>) => queries::memory_info(forward, free, total);
    cuDeviceTotalMem_v2: (total: Argument<u64>, a: Word) => queries::total_memory(forward, total);
    nvmlDeviceGetMemoryInfo: (device: usize, memory: Argument<[u64; 3]>)
        => queries::nvml_memory(forward, device, memory);
    nvmlDeviceGetMemoryInfo_v2: (device: usize, memory: Argument<[u64; 5]>)
        => queries::nvml_memory_v2(forward, device, memory);

    cuLaunchKernel cuLaunchKernel_ptsz cuLaunchCooperativeKernel cuLaunchCooperativeKernel_ptsz:
        (kernel: usize, a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word, i: Word, j: Word)
        => contexts::launch(entry, forward, kernel);
    cuLaunchKernelEx cuLaunchKernelEx_ptsz: (a: Word, kernel: usize, b: Word, c: Word)
        => contexts::launch(entry, forward, kernel);
    cuGraphLaunch cuGraphLaunch_ptsz cuGraphUpload cuGraphUpload_ptsz
    cuGraphInstantiate cuGraphInstantiate_v2 cuGraphInstantiateWithFlags
    cuGraphInstantiateWithParams cuGraphInstantiateWithParams_ptsz: (a: Word, b: Word, c: Word, d: Word, e: Word)
        => contexts::watch(entry, forward, Kind::GraphLaunch);
    cuStreamBeginCapture cuStreamBeginCapture_ptsz cuStreamBeginCapture_v2 cuStreamBeginCapture_v2_ptsz
    cuStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph_ptsz cuStreamEndCapture cuStreamEndCapture_ptsz:
        (stream: usize, a: Word, b: Word, c: Word, d: Word, e: Word)
        => contexts::change_captures(entry, forward, explicit(entry, stream));

    cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuModuleGetFunction cuModuleGetGlobal_v2
    cuModuleEnumerateFunctions cuLibraryLoadData cuLibraryLoadFromFile cuLibraryGetKernel cuLibraryGetModule
    cuLibraryGetGlobal cuLibraryGetManaged cuLibraryGetUnifiedFunction cuKernelGetFunction cuKernelGetAttribute
    cuKernelSetAttribute cuFuncLoad cuFuncGetAttribute cuFuncSetAttribute cuFuncSetCacheConfig
    cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    cuOccupancyMaxPotentialBlockSize cuOccupancyMaxPotentialBlockSizeWithFlags
    cuGraphAddKernelNode cuGraphAddKernelNode_v2 cuGraphExecUpdate cuGraphExecUpdate_v2:
        (a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word)
        => contexts::watch(entry, forward, Kind::Code);

    cuStreamCreate cuStreamCreateWithPriority cuGreenCtxStreamCreate cuEventCreate cuCtxEnablePeerAccess
    cuMemAddressReserve cuMemAddressFree cuMemSetAccess cuMemPoolImportFromShareableHandle cuIpcCloseMemHandle
    cuGraphAddMemAllocNode cuGraphAddNode cuGraphAddNode_v2 cuTexObjectCreate cuSurfObjectCreate:
        (a: Word, b: Word, c: Word, d: Word, e: Word, f: Word)
        => contexts::watch(entry, forward, Kind::Upkeep);
}
