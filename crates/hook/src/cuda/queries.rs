//! A program's questions about a GPU's memory, whose answers follow `--limit`.

use std::ffi::CStr;

use super::{Argument, Forward, SUCCESS, Status, api, library};
use crate::{limit, process, record, sys};

pub fn memory_info(forward: impl Forward, free: Argument<u64>, total: Argument<u64>) -> Status {
    let status = forward();
    if let (SUCCESS, Some(gpu)) = (status, api::current_gpu()) {
        record::with(|recorder| {
            let apparent = limit::apparent_memory(recorder.job, gpu, free.get().unwrap_or(0), total.get().unwrap_or(0));
            free.set(apparent.0);
            total.set(apparent.1);
            recorder.gpu(gpu).told_free_bytes = free.get();
        });
    }
    status
}

pub fn total_memory(forward: impl Forward, total: Argument<u64>) -> Status {
    let status = forward();
    if let (SUCCESS, Some(bytes), Some(limit)) =
        (status, total.get(), process::job().and_then(|job| job.limit_bytes.known()))
    {
        total.set(bytes.min(limit));
    }
    status
}

/// NVML's total, reserved, free and used bytes under the limit, where that is tighter than the card.
fn nvml_figures(device: usize, total: u64, free: u64) -> Option<[u64; 4]> {
    let job = process::job().filter(|job| job.limit_bytes.known().is_some_and(|limit| limit < total))?;
    let mut text = [0_u8; 96];
    // SAFETY: this is the signature in `nvml.h`, and the buffer has room to spare.
    unsafe {
        let get_uuid = library::NVML.symbol(c"nvmlDeviceGetUUID")?;
        std::mem::transmute::<usize, unsafe extern "C" fn(usize, *mut u8, u32) -> Status>(get_uuid)(
            device,
            text.as_mut_ptr(),
            95,
        );
    }
    let gpu = job.gpu_index(vramscope_shm::parse_uuid(CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?)?)?;
    let (free, total) = limit::apparent_memory(job, gpu as u8, free, total);
    Some([total, 0, free, total - free])
}

pub fn nvml_memory(forward: impl Forward, device: usize, memory: Argument<[u64; 3]>) -> Status {
    let status = forward();
    if let (SUCCESS, Some([total, free, _])) = (status, memory.get())
        && let Some([total, _, free, used]) = sys::keeping_errno(|| nvml_figures(device, total, free))
    {
        memory.set([total, free, used]);
    }
    status
}

pub fn nvml_memory_v2(forward: impl Forward, device: usize, memory: Argument<[u64; 5]>) -> Status {
    let status = forward();
    if let (SUCCESS, Some([version, total, _, free, _])) = (status, memory.get())
        && let Some([total, reserved, free, used]) = sys::keeping_errno(|| nvml_figures(device, total, free))
    {
        memory.set([version, total, reserved, free, used]);
    }
    status
}
