//! The structures and constants of the header. In each structure that the caller fills, zero asks for the default.

use std::ffi::{c_int, c_void};
use stream::cudarc::driver::sys::CUstream_st;
use stream::{Access, Error, Options, Pageable, Progress, Report, Written};

/// What a function returns. `vs_last_error` explains anything but `VS_OK`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum vs_status {
    VS_OK = 0,
    /// An argument makes no sense, or the call is not allowed now.
    VS_INVALID = 1,
    VS_NO_DRIVER = 2,
    /// Two arrays share memory, and one is written.
    VS_OVERLAP = 3,
    VS_BUDGET_TOO_SMALL = 4,
    /// A kernel, a copy or another driver call failed. `vs_written` says what the arrays hold.
    VS_CUDA_FAILED = 5,
    /// The callback returned something other than 0. `vs_written` says what the arrays hold.
    VS_CALLBACK_FAILED = 6,
    /// The system refused a thread, or the library has a bug.
    VS_INTERNAL = 7,
}

/// Kernels read the array.
pub const VS_READ: c_int = 1;
/// Kernels set every element of their piece without reading it.
pub const VS_WRITE: c_int = 2;
/// Kernels read and write the array.
pub const VS_READ_WRITE: c_int = 3;

/// Stage pageable arrays, and register them once staging has cost more time than registering will.
pub const VS_PAGEABLE_AUTO: c_int = 0;
/// Always copy pageable arrays through a few pinned buffers.
pub const VS_PAGEABLE_STAGE: c_int = 1;
/// Pin pageable arrays in place from the first pass, as far as `pinned_limit` allows.
pub const VS_PAGEABLE_REGISTER: c_int = 2;

/// The settings of a pipeline. A field that is 0 leaves the choice to the library.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct vs_options {
    /// The most device memory to take, in bytes. By default, what is free at the first pass, less headroom.
    pub budget: usize,
    /// The rows in a piece. The budget may force fewer.
    pub piece_rows: usize,
    /// The most host memory to pin, in bytes. By default, a quarter of RAM.
    pub pinned_limit: usize,
    /// The threads that copy pageable data.
    pub copy_threads: usize,
    /// The size of a staging buffer, in bytes. Each copy thread has two.
    pub staging_bytes: usize,
    /// The stream for the kernels, which must outlive the pipeline. By default, the legacy default stream.
    pub stream: *mut CUstream_st,
    /// One of `VS_PAGEABLE_*`.
    pub pageable: c_int,
}

/// A range of rows that is ready on the device. Its pointers are good for work in its stream, and for this piece only.
#[repr(C)]
pub struct vs_piece {
    /// Counted from 1 over the life of the pipeline.
    pub pass: u64,
    /// The number of the first row, in the whole array.
    pub offset: usize,
    /// How many rows the piece has, halo aside. Never 0.
    pub rows: usize,
    /// Launch the kernels here. The kernels of all pieces run in it, one piece after another.
    pub stream: *mut CUstream_st,
    /// By array number: the device address of the piece's first row, or of the start of a whole array.
    /// NULL for an array that the pass does not use.
    pub data: *const *mut c_void,
    /// By array number: how many rows in front of the piece can be read.
    pub halo_before: *const usize,
    /// By array number: how many rows behind the piece can be read.
    pub halo_after: *const usize,
}

/// Launches the kernels of one piece, and need not wait for them. Anything but 0 stops the pass, so
/// `return cudaGetLastError();` is a good last line. It must not throw.
pub type vs_kernel = Option<unsafe extern "C" fn(piece: *const vs_piece, user: *mut c_void) -> c_int>;

/// How far the current pass has come. Only finished pieces count.
#[repr(C)]
pub struct vs_progress {
    pub pass: u64,
    pub rows_done: usize,
    pub rows: usize,
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
}

/// What a pass does with one array.
#[repr(C)]
pub struct vs_use {
    pub array: usize,
    /// `VS_READ`, `VS_WRITE` or `VS_READ_WRITE`. Only `VS_READ` comes with the array's halo.
    pub access: c_int,
}

/// How to run. All zero means one pass over every array, as it was added.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct vs_pass {
    /// How many times to run the pass; 0 means once. What fits stays on the device from one to the next.
    pub repeat: usize,
    /// The arrays to use, if not all.
    pub uses: *const vs_use,
    pub use_count: usize,
    /// Called on this thread as pieces finish, with the same `user` as the kernel callback.
    pub progress: Option<unsafe extern "C" fn(progress: *const vs_progress, user: *mut c_void)>,
    /// Leaves results that fit on the device there, until `vs_flush`, `vs_edit`, `vs_release` or a pass that is not
    /// deferred. Needs `vs_hold`.
    pub defer: bool,
    /// Visits the pieces from first to last, as a prefix sum needs.
    pub in_order: bool,
}

/// What one call moved, and the memory that the pipeline used for it.
#[repr(C)]
pub struct vs_report {
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
    /// The part of both that went through staging buffers.
    pub staged_bytes: u64,
    pub seconds: f64,
    /// The part of `seconds` spent allocating and pinning.
    pub setup_seconds: f64,
    /// Pieces in each pass.
    pub pieces: usize,
    pub piece_rows: usize,
    pub device_bytes: usize,
    /// The part of the arrays that stays on the device between passes.
    pub resident_bytes: usize,
    /// Host memory that the pipeline has pinned.
    pub pinned_bytes: usize,
}

/// Rows of a host array, and the pass whose results they hold.
#[repr(C)]
pub struct vs_range {
    pub array: usize,
    pub offset: usize,
    pub rows: usize,
    /// 0 if no pass has written them. -1 if a download into them broke off: they may hold anything.
    pub pass: i64,
}

pub(crate) fn access(code: c_int) -> Result<Access, Error> {
    match code {
        VS_READ => Ok(Access::Read),
        VS_WRITE => Ok(Access::Write),
        VS_READ_WRITE => Ok(Access::ReadWrite),
        _ => Err(Error::Invalid(format!("access is {code}, not VS_READ, VS_WRITE or VS_READ_WRITE"))),
    }
}

impl TryFrom<vs_options> for Options {
    type Error = Error;

    fn try_from(options: vs_options) -> Result<Self, Error> {
        let given = |value| (value != 0).then_some(value);
        Ok(Options {
            budget: given(options.budget),
            piece_rows: given(options.piece_rows),
            pinned_limit: given(options.pinned_limit),
            copy_threads: given(options.copy_threads),
            staging_bytes: given(options.staging_bytes),
            pageable: match options.pageable {
                VS_PAGEABLE_AUTO => Pageable::Auto,
                VS_PAGEABLE_STAGE => Pageable::Stage,
                VS_PAGEABLE_REGISTER => Pageable::Register,
                code => return Err(Error::Invalid(format!("pageable is {code}, not one of VS_PAGEABLE_*"))),
            },
        })
    }
}

impl From<Progress> for vs_progress {
    fn from(Progress { pass, rows_done, rows, uploaded_bytes, downloaded_bytes }: Progress) -> Self {
        Self { pass, rows_done, rows, uploaded_bytes, downloaded_bytes }
    }
}

impl From<Report> for vs_report {
    fn from(report: Report) -> Self {
        Self {
            uploaded_bytes: report.uploaded_bytes,
            downloaded_bytes: report.downloaded_bytes,
            staged_bytes: report.staged_bytes,
            seconds: report.elapsed.as_secs_f64(),
            setup_seconds: report.setup.as_secs_f64(),
            pieces: report.pieces,
            piece_rows: report.piece_rows,
            device_bytes: report.device_bytes,
            resident_bytes: report.resident_bytes,
            pinned_bytes: report.pinned_bytes,
        }
    }
}

impl From<Written> for vs_range {
    fn from(Written { array, rows, pass }: Written) -> Self {
        Self { array, offset: rows.start, rows: rows.len(), pass: pass.map_or(-1, |pass| pass as i64) }
    }
}
