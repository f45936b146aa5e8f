//! Every driver function that the hook wraps.
//!
//! Each is known by its exported name, which fixes its signature. `cuGetProcAddress` takes a base name and a version
//! instead, so its wrapper is chosen by the address that it returns.

use std::ffi::CStr;
use std::sync::OnceLock;

use vramscope_model::work::Extent::{Nothing, Unknown};
use vramscope_model::work::Parameters;

use super::argument::Argument;
use super::contexts::PrimaryEnd;
use super::entry_point::{EntryPoint, entry_point};
use super::queries::{NvmlMemory, NvmlMemoryV2};
use super::work::{range, rows};
use super::wrapped::{Forward, Wrapped};
use super::{addresses, arrays, contexts, graphs, memory, pools, queries, sharing, vmm, work};
use crate::driver::api::{Context, NOT_INITIALIZED, Ordinal, SUCCESS, Status};
use crate::driver::bindings::*;
use crate::job::fault::Forwarded;
use crate::job::process;
use crate::ledger::{Action, Origin, Space};
use crate::os::arch::Registers;
use crate::os::linker;
use crate::os::threads::Uncancellable;
use crate::placement::current;

pub fn named(name: &CStr) -> Option<&'static EntryPoint> {
    // Most lookups are for other libraries' names, and should not cost a search.
    if !name.to_bytes().starts_with(b"cu") && !name.to_bytes().starts_with(b"nvml") {
        return None;
    }
    ALL.iter().copied().find(|point| point.name == name)
}

fn get_proc_address(call: Wrapped<impl Forward>, function: Argument<usize>) -> Status {
    static DRIVER_ADDRESSES: OnceLock<Vec<Option<usize>>> = OnceLock::new();
    // Not `get_or_init`: a thread that waited in it might hold the linker's lock, which the lookups need.
    if DRIVER_ADDRESSES.get().is_none() {
        let _ = DRIVER_ADDRESSES.set(ALL.iter().map(|point| point.driver()).collect());
    }
    let status = call.forward();
    if let (SUCCESS, Some(found), Some(addresses)) = (status, function.get(), DRIVER_ADDRESSES.get())
        && let Some(index) = addresses.iter().position(|&address| address == Some(found))
    {
        function.set((ALL[index].wrapper)());
    }
    status
}

/// Each row has the names that share a signature, that signature, and the wrappers' body.
macro_rules! entry_points {
    (|$call:ident| $($($name:ident)+ : $signature:tt => $body:expr;)*) => {
        $($(entry_point!($name $signature $call $body);)+)*
        static ALL: &[&EntryPoint] = &[$($(&$name::POINT,)+)*];
    };
}

/// An argument that is only passed on. A function with fewer such arguments ignores the rest, on both ABIs.
type Word = usize;

entry_points! { |call|
    cuGetProcAddress cuGetProcAddress_v2: (name: Word, function: Argument<usize>, a: Word, b: Word, c: Word)
        => get_proc_address(call, function);
    cuInit: (flags: Word) => contexts::start(call);

    // Contexts
    cuCtxCreate cuCtxCreate_v2: (a: Word, b: Word, device: Ordinal) => contexts::create_current(call, device);
    cuCtxCreate_v3: (a: Word, b: Word, c: Word, d: Word, device: Ordinal) => contexts::create_current(call, device);
    cuCtxCreate_v4: (a: Word, b: Word, c: Word, device: Ordinal) => contexts::create_current(call, device);
    cuGreenCtxCreate: (a: Word, b: Word, device: Ordinal, c: Word) => contexts::create(call, device);
    cuDevicePrimaryCtxRetain: (context: Argument<Context>, device: Ordinal)
        => contexts::retain_primary(call, context, device);
    cuCtxDestroy cuCtxDestroy_v2 cuCtxDetach: (context: Context) => contexts::destroy(call, context);
    cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2: (device: Ordinal)
        => contexts::end_primary(call, device, PrimaryEnd::Release);
    cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2: (device: Ordinal)
        => contexts::end_primary(call, device, PrimaryEnd::Reset);
    cuCtxSetLimit: (limit: CUlimit, bytes: u64) => contexts::set_limit(call, limit, bytes);

    // Device, managed and pinned memory
    cuMemAlloc_v2: (pointer: Argument<u64>, bytes: u64) => memory::allocate(call, pointer, bytes);
    cuMemAllocPitch_v2: (pointer: Argument<u64>, pitch: Argument<u64>, width: u64, height: u64, a: Word)
        => memory::allocate_pitched(call, pointer, pitch, width, height);
    cuMemAllocManaged: (pointer: Argument<u64>, bytes: u64, a: Word) => memory::allocate_managed(call, pointer, bytes);
    cuMemFree_v2: (address: u64) => memory::free_pointer(call, address, None);
    cuMemAllocHost_v2 cuMemHostAlloc: (pointer: Argument<u64>, bytes: u64, a: Word)
        => memory::pin(call, || pointer.get(), bytes);
    cuMemHostRegister cuMemHostRegister_v2: (address: u64, bytes: u64, a: Word)
        => memory::pin(call, || Some(address), bytes);
    cuMemFreeHost cuMemHostUnregister: (address: u64) => memory::free(call, Space::Host, address);

    // Arrays
    cuArrayCreate_v2: (handle: Argument<u64>, shape: Argument<CUDA_ARRAY_DESCRIPTOR>)
        => arrays::create(call, handle, shape.get().map(arrays::with_depth), 1);
    cuArray3DCreate_v2: (handle: Argument<u64>, shape: Argument<CUDA_ARRAY3D_DESCRIPTOR>)
        => arrays::create(call, handle, shape.get(), 1);
    cuMipmappedArrayCreate: (handle: Argument<u64>, shape: Argument<CUDA_ARRAY3D_DESCRIPTOR>, levels: u32)
        => arrays::create(call, handle, shape.get(), levels);
    cuArrayDestroy cuMipmappedArrayDestroy: (handle: u64) => memory::free(call, Space::Array, handle);

    // The driver's pools
    cuMemAllocAsync cuMemAllocAsync_ptsz: (pointer: Argument<u64>, bytes: u64, stream: usize)
        => pools::allocate(call, pointer, bytes, None, call.stream(stream));
    cuMemAllocFromPoolAsync cuMemAllocFromPoolAsync_ptsz:
        (pointer: Argument<u64>, bytes: u64, pool: usize, stream: usize)
        => pools::allocate(call, pointer, bytes, Some(pool), call.stream(stream));
    cuMemFreeAsync cuMemFreeAsync_ptsz: (address: u64, stream: usize)
        => memory::free_pointer(call, address, Some(call.stream(stream)));
    cuMemPoolCreate: (pool: Argument<usize>, properties: Argument<CUmemPoolProps>)
        => pools::create(call, pool, properties.get());
    cuDeviceGetDefaultMemPool cuDeviceGetMemPool: (pool: Argument<usize>, device: Ordinal)
        => pools::learn(call, pool, || pools::account_of_device(device));
    cuMemGetDefaultMemPool cuMemGetMemPool:
        (pool: Argument<usize>, location: Argument<CUmemLocation>, kind: CUmemAllocationType)
        => pools::learn(call, pool, || vmm::account_at(kind, location.get()?));
    cuMemPoolSetAccess: (pool: usize, access: Argument<CUmemAccessDesc_v1>, count: usize)
        => pools::set_access(call, pool, access, count);
    cuMemPoolGetAttribute: (pool: usize, which: CUmemPool_attribute, value: Argument<u8>)
        => pools::attribute(call, pool, which, value);
    cuMemPoolSetAttribute: (pool: usize, which: CUmemPool_attribute, a: Word)
        => pools::set_attribute(call, pool, which);
    cuMemPoolTrimTo: (a: Word, b: Word) => pools::trim(call);
    cuMemPoolDestroy: (pool: usize) => pools::destroy(call, pool);

    // Virtual memory
    cuMemCreate: (handle: Argument<u64>, bytes: u64, properties: Argument<CUmemAllocationProp_v1>, a: Word)
        => vmm::create(call, handle, bytes, properties.get());
    cuMemRetainAllocationHandle: (handle: Argument<u64>, address: u64) => vmm::retain(call, handle, address);
    cuMemRelease: (handle: u64) => vmm::release(call, handle);
    cuMemGetAllocationPropertiesFromHandle: (properties: Argument<CUmemAllocationProp_v1>, handle: u64)
        => vmm::properties(call, properties, handle);
    cuMemAddressReserve: (address: Argument<u64>, len: u64, alignment: u64, wanted: u64, a: Word)
        => vmm::reserve(call, address, len, alignment, wanted);
    cuMemAddressFree: (address: u64, len: u64) => vmm::free_addresses(call, address, len);
    cuMemMap: (address: u64, len: u64, offset: u64, handle: u64, a: Word)
        => vmm::map(call, address, len, offset, handle);
    cuMemUnmap: (address: u64, len: u64) => vmm::unmap(call, address, len);
    cuMemSetAccess: (address: u64, len: u64, access: Argument<CUmemAccessDesc_v1>, count: usize)
        => vmm::set_access(call, address, len, access, count);

    // Memory that others can reach
    cuIpcOpenMemHandle cuIpcOpenMemHandle_v2: (pointer: Argument<u64>, handle: CUipcMemHandle, a: Word)
        => sharing::open_ipc(call, pointer, handle);
    cuIpcCloseMemHandle: (address: u64) => sharing::close_ipc(call, address);
    cuMemImportFromShareableHandle cuMemPoolImportPointer cuImportExternalMemory: (a: Word, b: Word, c: Word)
        => sharing::import(call);
    cuIpcGetMemHandle: (handle: Argument<[u8; 64]>, address: u64) => sharing::export_ipc(call, handle, address);
    cuMemExportToShareableHandle: (descriptor: Argument<i32>, handle: u64, kind: CUmemAllocationHandleType, a: Word)
        => sharing::export_physical(call, descriptor, handle, kind);
    cuMemPoolExportPointer: (a: Word, address: u64) => sharing::export(call, address);
    cuCtxEnablePeerAccess: (owner: Context, a: Word) => sharing::enable_peer(call, owner);
    cuPointerSetAttribute: (value: Argument<u32>, a: Word, address: u64)
        => sharing::set_pointer_attribute(call, value, address);
    cuMemGetHandleForAddressRange: (a: Word, address: u64, len: u64, b: Word, c: Word)
        => sharing::give_to_device(call, address, len);
    cuMulticastBindAddr: (a: Word, b: Word, address: u64, len: u64, c: Word)
        => sharing::give_to_device(call, address, len);
    cuMulticastBindAddr_v2: (a: Word, b: Word, c: Word, address: u64, len: u64, d: Word)
        => sharing::give_to_device(call, address, len);
    cuMulticastBindMem: (a: Word, b: Word, handle: u64, c: Word, d: Word, e: Word)
        => sharing::bind_to_group(call, handle);
    cuMulticastBindMem_v2: (a: Word, b: Word, c: Word, handle: u64, d: Word, e: Word, f: Word)
        => sharing::bind_to_group(call, handle);

    // Questions about an address
    cuMemGetAddressRange_v2: (start: Argument<u64>, len: Argument<u64>, address: u64)
        => addresses::range(call, start, len, address);
    cuPointerGetAttribute: (value: Argument<u8>, which: CUpointer_attribute, address: u64)
        => addresses::attribute(call, which, value, address);
    cuPointerGetAttributes:
        (count: u32, which: Argument<CUpointer_attribute>, values: Argument<Argument<u8>>, address: u64)
        => addresses::attributes(call, count, which, values, address);

    // Questions about the card
    cuMemGetInfo_v2: (free: Argument<u64>, total: Argument<u64>) => queries::memory_info(call, free, total);
    cuDeviceTotalMem_v2: (total: Argument<u64>, a: Word) => queries::total_memory(call, total);
    nvmlDeviceGetMemoryInfo: (device: usize, memory: Argument<NvmlMemory>)
        => queries::nvml_memory(call, device, memory);
    nvmlDeviceGetMemoryInfo_v2: (device: usize, memory: Argument<NvmlMemoryV2>)
        => queries::nvml_memory_v2(call, device, memory);

    // Launches
    cuLaunchKernel cuLaunchKernel_ptsz:
        (kernel: usize, a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, stream: usize, pointers: usize,
            extra: usize)
        => work::launch(call, kernel, stream, Parameters { pointers, extra });
    cuLaunchCooperativeKernel cuLaunchCooperativeKernel_ptsz:
        (kernel: usize, a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, stream: usize, pointers: usize)
        => work::launch(call, kernel, stream, Parameters { pointers, extra: 0 });
    cuLaunchKernelEx cuLaunchKernelEx_ptsz:
        (config: Argument<CUlaunchConfig>, kernel: usize, pointers: usize, extra: usize)
        => work::launch(call, kernel, work::stream_of(config.get()), Parameters { pointers, extra });
    cuLaunchCooperativeKernelMultiDevice: (launches: Argument<CUDA_LAUNCH_PARAMS>, a: Word, b: Word)
        => work::launch_on_several(call, launches.get());
    cuLaunch cuLaunchGrid: (kernel: usize, a: Word, b: Word) => work::launch(call, kernel, 0, Parameters::default());
    cuLaunchGridAsync: (kernel: usize, a: Word, b: Word, stream: usize)
        => work::launch(call, kernel, stream, Parameters::default());

    // Graphs
    cuGraphLaunch cuGraphLaunch_ptsz: (executable: usize, stream: usize)
        => work::launch_graph(call, executable, stream);
    cuGraphUpload cuGraphUpload_ptsz: (a: Word, b: Word) => call.run_as(Action::PrepareGraph);
    cuGraphInstantiate cuGraphInstantiate_v2 cuGraphInstantiateWithFlags cuGraphInstantiateWithParams
    cuGraphInstantiateWithParams_ptsz: (executable: Argument<usize>, graph: usize, a: Word, b: Word, c: Word)
        => graphs::instantiate(call, executable, graph);
    cuStreamBeginCapture cuStreamBeginCapture_ptsz cuStreamBeginCapture_v2 cuStreamBeginCapture_v2_ptsz
    cuStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph_ptsz cuStreamBeginRecaptureToGraph
    cuStreamBeginRecaptureToGraph_ptsz cuStreamBeginCaptureToCig cuStreamBeginCaptureToCig_ptsz cuStreamEndCaptureToCig
    cuStreamEndCaptureToCig_ptsz: (stream: usize, a: Word, b: Word, c: Word, d: Word, e: Word)
        => graphs::begin_or_end_capture(call, call.stream(stream));
    cuStreamEndCapture cuStreamEndCapture_ptsz: (stream: usize, graph: Argument<usize>)
        => graphs::end_capture(call, call.stream(stream), graph);

    // Copies
    cuMemcpy cuMemcpy_ptds cuMemcpyDtoD_v2 cuMemcpyDtoD_v2_ptds cuMemcpyHtoD_v2 cuMemcpyHtoD_v2_ptds
    cuMemcpyDtoH_v2 cuMemcpyDtoH_v2_ptds: (to: u64, from: u64, len: u64)
        => work::copy(call, 0, range(from, len), range(to, len));
    cuMemcpyAsync cuMemcpyAsync_ptsz cuMemcpyDtoDAsync_v2 cuMemcpyDtoDAsync_v2_ptsz cuMemcpyHtoDAsync_v2
    cuMemcpyHtoDAsync_v2_ptsz cuMemcpyDtoHAsync_v2 cuMemcpyDtoHAsync_v2_ptsz:
        (to: u64, from: u64, len: u64, stream: usize)
        => work::copy(call, stream, range(from, len), range(to, len));
    cuMemcpyPeer cuMemcpyPeer_ptds: (to: u64, a: Word, from: u64, b: Word, len: u64)
        => work::copy(call, 0, range(from, len), range(to, len));
    cuMemcpyPeerAsync cuMemcpyPeerAsync_ptsz: (to: u64, a: Word, from: u64, b: Word, len: u64, stream: usize)
        => work::copy(call, stream, range(from, len), range(to, len));
    cuMemcpyWithAttributesAsync cuMemcpyWithAttributesAsync_ptsz: (to: u64, from: u64, len: u64, a: Word, stream: usize)
        => work::copy(call, stream, range(from, len), range(to, len));
    cuMemcpyDtoA_v2 cuMemcpyDtoA_v2_ptds: (a: Word, b: Word, from: u64, len: u64)
        => work::copy(call, 0, range(from, len), Nothing);
    cuMemcpyAtoD_v2 cuMemcpyAtoD_v2_ptds: (to: u64, a: Word, b: Word, len: u64)
        => work::copy(call, 0, Nothing, range(to, len));
    cuMemcpy2D_v2 cuMemcpy2D_v2_ptds cuMemcpy2DUnaligned_v2 cuMemcpy2DUnaligned_v2_ptds cuMemcpy3D_v2 cuMemcpy3D_v2_ptds
    cuMemcpy3DPeer cuMemcpy3DPeer_ptds: (a: Word) => work::copy(call, 0, Unknown, Unknown);
    cuMemcpy2DAsync_v2 cuMemcpy2DAsync_v2_ptsz cuMemcpy3DAsync_v2 cuMemcpy3DAsync_v2_ptsz cuMemcpy3DPeerAsync
    cuMemcpy3DPeerAsync_ptsz: (a: Word, stream: usize) => work::copy(call, stream, Unknown, Unknown);
    cuMemcpy3DWithAttributesAsync cuMemcpy3DWithAttributesAsync_ptsz: (a: Word, b: Word, stream: usize)
        => work::copy(call, stream, Unknown, Unknown);
    cuMemcpy3DBatchAsync_v2 cuMemcpy3DBatchAsync_v2_ptsz: (a: Word, b: Word, c: Word, stream: usize)
        => work::copy(call, stream, Unknown, Unknown);
    cuMemcpyBatchAsync_v2 cuMemcpyBatchAsync_v2_ptsz:
        (a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, stream: usize)
        => work::copy(call, stream, Unknown, Unknown);
    cuMemcpy3DBatchAsync cuMemcpy3DBatchAsync_ptsz cuMemBatchDecompressAsync cuMemBatchDecompressAsync_ptsz:
        (a: Word, b: Word, c: Word, d: Word, stream: usize) => work::copy(call, stream, Unknown, Unknown);
    cuMemcpyBatchAsync cuMemcpyBatchAsync_ptsz:
        (a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word, stream: usize)
        => work::copy(call, stream, Unknown, Unknown);

    // Words that a stream writes or waits for
    cuStreamWaitValue32 cuStreamWaitValue32_ptsz cuStreamWaitValue32_v2 cuStreamWaitValue32_v2_ptsz
    cuStreamWaitValue64 cuStreamWaitValue64_ptsz cuStreamWaitValue64_v2 cuStreamWaitValue64_v2_ptsz
    cuStreamWriteValue32 cuStreamWriteValue32_ptsz cuStreamWriteValue32_v2 cuStreamWriteValue32_v2_ptsz
    cuStreamWriteValue64 cuStreamWriteValue64_ptsz cuStreamWriteValue64_v2 cuStreamWriteValue64_v2_ptsz
    cuStreamBatchMemOp cuStreamBatchMemOp_ptsz cuStreamBatchMemOp_v2 cuStreamBatchMemOp_v2_ptsz:
        (stream: usize, a: Word, b: Word, c: Word) => work::copy(call, stream, Unknown, Unknown);

    // Fills
    cuMemsetD8_v2 cuMemsetD8_v2_ptds cuMemsetD16_v2 cuMemsetD16_v2_ptds cuMemsetD32_v2 cuMemsetD32_v2_ptds:
        (to: u64, a: Word, count: u64) => work::copy(call, 0, Nothing, rows(&call, to, 0, count, 1));
    cuMemsetD8Async cuMemsetD8Async_ptsz cuMemsetD16Async cuMemsetD16Async_ptsz cuMemsetD32Async cuMemsetD32Async_ptsz:
        (to: u64, a: Word, count: u64, stream: usize)
        => work::copy(call, stream, Nothing, rows(&call, to, 0, count, 1));
    cuMemsetD2D8_v2 cuMemsetD2D8_v2_ptds cuMemsetD2D16_v2 cuMemsetD2D16_v2_ptds cuMemsetD2D32_v2 cuMemsetD2D32_v2_ptds:
        (to: u64, pitch: u64, a: Word, width: u64, height: u64)
        => work::copy(call, 0, Nothing, rows(&call, to, pitch, width, height));
    cuMemsetD2D8Async cuMemsetD2D8Async_ptsz cuMemsetD2D16Async cuMemsetD2D16Async_ptsz cuMemsetD2D32Async
    cuMemsetD2D32Async_ptsz: (to: u64, pitch: u64, a: Word, width: u64, height: u64, stream: usize)
        => work::copy(call, stream, Nothing, rows(&call, to, pitch, width, height));

    // Calls that may load code
    cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuModuleGetFunction cuModuleGetGlobal_v2
    cuModuleEnumerateFunctions cuLibraryLoadData cuLibraryLoadFromFile cuLibraryGetKernel cuLibraryGetModule
    cuLibraryGetGlobal cuLibraryGetManaged cuLibraryGetUnifiedFunction cuKernelGetFunction cuKernelGetAttribute
    cuKernelSetAttribute cuFuncLoad cuFuncGetAttribute cuFuncSetAttribute cuFuncSetCacheConfig
    cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    cuOccupancyMaxPotentialBlockSize cuOccupancyMaxPotentialBlockSizeWithFlags
    cuGraphAddKernelNode cuGraphAddKernelNode_v2 cuGraphExecUpdate cuGraphExecUpdate_v2:
        (a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word)
        => call.run_as(Action::LoadCode);
    cuModuleUnload cuLibraryUnload: (a: Word) => contexts::unload_code(call);

    // Calls that may take a little for the context, or look an address up
    cuStreamCreate cuStreamCreateWithPriority cuGreenCtxStreamCreate cuEventCreate cuMemPoolImportFromShareableHandle
    cuGraphAddMemAllocNode cuGraphAddNode cuGraphAddNode_v2 cuGraphAddNode_v3 cuTexObjectCreate cuSurfObjectCreate
    cuGraphAddMemcpyNode cuGraphAddMemsetNode cuGraphMemcpyNodeSetParams cuGraphMemsetNodeSetParams
    cuGraphExecMemcpyNodeSetParams cuGraphExecMemsetNodeSetParams cuGraphNodeSetParams cuGraphExecNodeSetParams
    cuMulticastCreate cuMulticastAddDevice cuMulticastUnbind:
        (a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word)
        => call.run_as(Action::Upkeep);
}
