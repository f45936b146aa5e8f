//! The C interface of vramscope-stream. The comments here become those of `include/vramscope_stream.h`.
//!
//! C has no borrow checker, so the device's copies are trusted only while the caller is known to keep off the arrays:
//! within one `vs_run`, and from `vs_hold` to `vs_release`.

// The names are C's, and the safety rules are C's usual ones: pointers are valid, or NULL where that is allowed.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod status;
mod types;

use status::guarded;
use std::ffi::{c_char, c_int, c_void};
use std::sync::{Mutex, TryLockError};
use stream::cudarc::driver::sys::CUstream;
use stream::raw::{Context, Engine, Kind, Launch, Request, Spec, View};
use stream::{Access, Error};
pub use types::*;

/// `CU_STREAM_LEGACY`. Unlike NULL, it means the same in code that was compiled for per-thread default streams.
const LEGACY_STREAM: CUstream = 1 as CUstream;

/// Streams host arrays through the GPU.
pub struct vs_pipeline(Mutex<State>);

struct State {
    engine: Engine,
    stream: CUstream,
    held: bool,
}

fn invalid(why: &str) -> Error {
    Error::Invalid(why.into())
}

unsafe fn with(pipeline: *mut vs_pipeline, body: impl FnOnce(&mut State) -> Result<(), Error>) -> vs_status {
    // SAFETY: the caller passes NULL or a live pipeline.
    guarded(|| match unsafe { pipeline.as_ref() }.ok_or_else(|| invalid("the pipeline is NULL"))?.0.try_lock() {
        Ok(mut state) => body(&mut state),
        Err(TryLockError::Poisoned(state)) => body(&mut state.into_inner()),
        Err(TryLockError::WouldBlock) => Err(invalid("the pipeline is busy: a callback or another thread called it")),
    })
}

/// Stores `value` unless `out` is NULL.
unsafe fn give<T>(out: *mut T, value: impl Into<T>) {
    if !out.is_null() {
        // SAFETY: the caller passes NULL or room for a `T`.
        unsafe { out.write(value.into()) };
    }
}

unsafe fn create(
    context: impl FnOnce() -> Result<Context, Error>,
    options: *const vs_options,
    pipeline: *mut *mut vs_pipeline,
) -> vs_status {
    guarded(|| {
        if pipeline.is_null() {
            return Err(invalid("the place for the new pipeline is NULL"));
        }
        // SAFETY: the caller's pointers are valid, and its stream outlives the pipeline.
        unsafe {
            pipeline.write(std::ptr::null_mut());
            let options = options.as_ref().copied().unwrap_or_default();
            let stream = if options.stream.is_null() { LEGACY_STREAM } else { options.stream };
            let engine = Engine::new(context()?, stream, options.try_into()?)?;
            pipeline.write(Box::into_raw(Box::new(vs_pipeline(Mutex::new(State { engine, stream, held: false })))));
        }
        Ok(())
    })
}

/// Makes a pipeline in this thread's CUDA context, which must outlive it, or on GPU 0 if the thread has none.
/// `options` may be NULL. It takes no memory until the first pass.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_create(options: *const vs_options, pipeline: *mut *mut vs_pipeline) -> vs_status {
    // SAFETY: the caller keeps the rules above.
    unsafe { create(|| Context::current(), options, pipeline) }
}

/// Like `vs_create`, in the primary context of GPU number `device`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_create_on(
    device: c_int,
    options: *const vs_options,
    pipeline: *mut *mut vs_pipeline,
) -> vs_status {
    // SAFETY: the caller keeps the rules of `vs_create`.
    unsafe { create(|| Context::primary(device), options, pipeline) }
}

/// Downloads any deferred results, and frees the pipeline even if that fails. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_destroy(pipeline: *mut vs_pipeline) -> vs_status {
    if pipeline.is_null() {
        return vs_status::VS_OK;
    }
    let mut idle = false;
    // SAFETY: the pipeline is live and came from `create`. It is freed only if no other call is using it.
    unsafe {
        let status = with(pipeline, |state| {
            idle = true;
            state.engine.flush(None).map(drop)
        });
        if idle {
            drop(Box::from_raw(pipeline));
        }
        status
    }
}

unsafe fn add(
    pipeline: *mut vs_pipeline,
    data: *const c_void,
    (rows, row_bytes): (usize, usize),
    access: Result<Access, Error>,
    kind: Kind,
) -> vs_status {
    // SAFETY: the array outlives the pipeline. `vs_run` releases every array unless the caller holds them.
    unsafe {
        with(pipeline, |state| {
            state.engine.add(data.cast_mut().cast(), Spec { rows, row_bytes, access: access?, kind }).map(drop)
        })
    }
}

/// Adds an array that is cut into pieces by rows. It may be pinned, pageable or a mapped file, and must outlive the
/// pipeline. All such arrays need the same number of rows. Arrays of every kind are numbered from 0 as they are added.
/// `access` is `VS_READ`, `VS_WRITE` or `VS_READ_WRITE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_add(
    pipeline: *mut vs_pipeline,
    data: *const c_void,
    rows: usize,
    row_bytes: usize,
    access: c_int,
) -> vs_status {
    // SAFETY: the caller keeps the rules above.
    unsafe { vs_add_with_halo(pipeline, data, rows, row_bytes, access, 0) }
}

/// Like `vs_add`. A pass that only reads the array also gets up to `halo` rows on each side of a piece.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_add_with_halo(
    pipeline: *mut vs_pipeline,
    data: *const c_void,
    rows: usize,
    row_bytes: usize,
    access: c_int,
    halo: usize,
) -> vs_status {
    // SAFETY: the caller keeps the rules of `vs_add`.
    unsafe { add(pipeline, data, (rows, row_bytes), types::access(access), Kind::Split { halo }) }
}

/// Adds a small array that every piece sees whole. Each of its bytes counts as a row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_add_whole(
    pipeline: *mut vs_pipeline,
    data: *const c_void,
    bytes: usize,
    access: c_int,
) -> vs_status {
    // SAFETY: the caller keeps the rules of `vs_add`.
    unsafe { add(pipeline, data, (bytes, 1), types::access(access), Kind::Whole) }
}

/// Adds a small whole array into which every piece accumulates. Each pass starts it from what it holds now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_add_reduction(pipeline: *mut vs_pipeline, data: *mut c_void, bytes: usize) -> vs_status {
    // SAFETY: the caller keeps the rules of `vs_add`.
    unsafe { add(pipeline, data, (bytes, 1), Ok(Access::ReadWrite), Kind::Reduction) }
}

/// Runs a pass, calling `kernel` on this thread for each piece. `pass` and `report` may be NULL.
/// When it returns, nothing is in flight and, unless the pass is deferred, the results are on the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_run(
    pipeline: *mut vs_pipeline,
    pass: *const vs_pass,
    kernel: vs_kernel,
    user: *mut c_void,
    report: *mut vs_report,
) -> vs_status {
    // SAFETY: the caller's pointers and callbacks are valid.
    unsafe {
        with(pipeline, |state| {
            let kernel = kernel.ok_or_else(|| invalid("the kernel callback is NULL"))?;
            let pass = pass.as_ref().copied().unwrap_or_default();
            let request = request(&pass)?;
            if pass.defer && !state.held {
                return Err(invalid("only a pipeline that holds its arrays can defer results"));
            }
            let stream = state.stream;
            let mut launch = |launch: &Launch| match with_piece(launch, stream, |piece| kernel(piece, user)) {
                0 => Ok(()),
                code => Err(format!("it returned {code}").into()),
            };
            let mut progress = |now| pass.progress.iter().for_each(|tell| tell(&vs_progress::from(now), user));
            let ran = state.engine.run(&request, &mut launch, &mut progress);
            let released = if state.held { Ok(()) } else { state.engine.release() };
            give(report, ran?);
            released
        })
    }
}

unsafe fn request(pass: &vs_pass) -> Result<Request, Error> {
    let uses = match pass.use_count {
        0 => &[],
        _ if pass.uses.is_null() => return Err(invalid("uses is NULL but use_count is not 0")),
        // SAFETY: the caller passes that many.
        count => unsafe { std::slice::from_raw_parts(pass.uses, count) },
    };
    let uses = uses.iter().map(|one| Ok((one.array, types::access(one.access)?))).collect::<Result<_, Error>>()?;
    Ok(Request { uses, passes: pass.repeat.max(1), defer: pass.defer, in_order: pass.in_order })
}

fn with_piece(launch: &Launch, stream: CUstream, callback: impl FnOnce(&vs_piece) -> c_int) -> c_int {
    let views = launch.views.iter().map(|view| view.unwrap_or(View { address: 0, before: 0, after: 0 }));
    let (data, before, after): (Vec<_>, Vec<_>, Vec<_>) =
        views.map(|view| (view.address as *mut c_void, view.before, view.after)).collect();
    callback(&vs_piece {
        pass: launch.pass,
        offset: launch.rows.start,
        rows: launch.rows.len(),
        stream,
        data: data.as_ptr(),
        halo_before: before.as_ptr(),
        halo_after: after.as_ptr(),
    })
}

/// Promises that until `vs_release` you change an array only after `vs_edit`. In return, what fits stays on the device
/// from one `vs_run` to the next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_hold(pipeline: *mut vs_pipeline) -> vs_status {
    // SAFETY: the caller passes a live pipeline.
    unsafe {
        with(pipeline, |state| {
            if state.held {
                return Err(invalid("the pipeline already holds its arrays"));
            }
            state.held = true;
            Ok(())
        })
    }
}

/// Ends `vs_hold`: downloads any deferred results, and gives the arrays back to you.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_release(pipeline: *mut vs_pipeline) -> vs_status {
    // SAFETY: the caller passes a live pipeline.
    unsafe {
        with(pipeline, |state| {
            state.held = false;
            state.engine.release()
        })
    }
}

/// Call this before you change a held array. It downloads the array's deferred results. You may then change the
/// array until the next `vs_run`, which uploads it afresh.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_edit(pipeline: *mut vs_pipeline, array: usize) -> vs_status {
    // SAFETY: the caller passes a live pipeline.
    unsafe { with(pipeline, |state| state.engine.edit(Some(array))) }
}

/// Downloads all deferred results. They also stay on the device. `report` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_flush(pipeline: *mut vs_pipeline, report: *mut vs_report) -> vs_status {
    // SAFETY: the caller's pointers are valid.
    unsafe { with(pipeline, |state| state.engine.flush(None).map(|moved| give(report, moved))) }
}

/// Says, for every row of every writable array, which pass's results the host holds. Stores up to `capacity` ranges,
/// and in `count` how many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vs_written(
    pipeline: *mut vs_pipeline,
    ranges: *mut vs_range,
    capacity: usize,
    count: *mut usize,
) -> vs_status {
    // SAFETY: the caller's pointers are valid, and `ranges` has room for `capacity`.
    unsafe {
        with(pipeline, |state| {
            if ranges.is_null() && capacity > 0 {
                return Err(invalid("ranges is NULL but capacity is not 0"));
            }
            let written = state.engine.written();
            give(count, written.len());
            written.into_iter().take(capacity).enumerate().for_each(|(index, range)| give(ranges.add(index), range));
            Ok(())
        })
    }
}

/// Why the last failed call on this thread failed. The text lasts until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn vs_last_error() -> *const c_char {
    status::last_message()
}
