//! The two functions by which PyTorch's caching allocator tells its profiler of every tensor.

use std::ffi::CStr;
use std::mem::transmute;

use crate::arch::Registers;
use crate::cuda::api;
use crate::linker::{self, Cached};
use crate::record::{self, TensorEvent};
use crate::{process, sys};

/// `c10::Device`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Device {
    kind: i8,
    ordinal: i8,
}

impl Device {
    /// ROCm builds call their GPUs CUDA too, and then there is no driver to ask.
    #[inline]
    fn gpu(self) -> Option<u8> {
        const CUDA: i8 = 1;
        process::job().filter(|_| self.kind == CUDA).and_then(|_| api::known_gpu(self.ordinal.into()))
    }
}

/// Python loads PyTorch's libraries privately, so the next definition may not be in the global scope.
#[inline]
fn original(cached: &Cached, name: &CStr) -> Option<usize> {
    cached.get_or(|| sys::keeping_errno(|| linker::next_symbol(name).or_else(|| linker::symbol_anywhere(name))))
}

#[unsafe(export_name = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")]
extern "C-unwind" fn report_memory_usage(address: u64, bytes: i64, live_bytes: u64, cache_bytes: u64, device: Device) {
    static ORIGINAL: Cached = Cached::new();
    if let Some(gpu) = device.gpu() {
        let (from, event) = (Registers::here(), TensorEvent { gpu, address, bytes, live_bytes, cache_bytes });
        record::with(|recorder| recorder.note_tensor(from, &event));
    }
    if let Some(original) = original(&ORIGINAL, c"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE") {
        // SAFETY: the mangled name fixes the signature.
        unsafe {
            transmute::<usize, extern "C-unwind" fn(u64, i64, u64, u64, Device)>(original)(
                address,
                bytes,
                live_bytes,
                cache_bytes,
                device,
            )
        }
    }
}

#[unsafe(export_name = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE")]
extern "C-unwind" fn report_out_of_memory(bytes: i64, live_bytes: u64, cache_bytes: u64, device: Device) {
    static ORIGINAL: Cached = Cached::new();
    if let Some(gpu) = device.gpu() {
        record::with(|recorder| {
            recorder.note_tensor_failure(&TensorEvent { gpu, address: 0, bytes, live_bytes, cache_bytes })
        });
    }
    if let Some(original) = original(&ORIGINAL, c"_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE") {
        // SAFETY: the mangled name fixes the signature.
        unsafe {
            transmute::<usize, extern "C-unwind" fn(i64, u64, u64, Device)>(original)(
                bytes,
                live_bytes,
                cache_bytes,
                device,
            )
        }
    }
}
