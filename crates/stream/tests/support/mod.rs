//! A GPU made of the stand-in driver in lazy_driver.c, which the library reaches through cudarc like a real one.
#![allow(dead_code)]

mod build_driver;

use cudarc::driver::{CudaStream, sys};
use libloading::Library;
use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, LazyLock};
use vramscope_stream::{CallbackError, Options, Pageable, Piece, Pipeline};

pub const MIB: usize = 1 << 20;
/// Every mix of early and late uploads, kernels and downloads, then some random ones.
pub const MOODS: std::ops::Range<u32> = 0..11;

// Once this is loaded, cudarc's search for libcuda.so finds it by its name, also on a machine with a real driver.
static DRIVER: LazyLock<Library> = LazyLock::new(|| {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    // SAFETY: the library has no initialisers.
    unsafe { Library::new(build_driver::build_driver(folder.path())) }.unwrap()
});

macro_rules! control {
    ($name:ident($($argument:expr => $type:ty),*)) => {
        // SAFETY: the types are those in lazy_driver.c.
        unsafe { DRIVER.get::<unsafe extern "C" fn($($type),*)>(stringify!($name)).unwrap()($($argument),*) }
    };
}

#[repr(C)]
#[derive(Debug, Default)]
pub struct Counts {
    pub objects: usize,
    pub pending: usize,
    pub misuses: usize,
    pub device_bytes: usize,
    pub peak_device_bytes: usize,
    pub pinned_bytes: usize,
    pub peak_pinned_bytes: usize,
    pub registered_bytes: usize,
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
    pub calls: u64,
    pub retains: u64,
}

/// Checks, as it is dropped, that nothing was leaked, misused or left in flight.
pub struct Gpu {
    device: i32,
    pub stream: Arc<CudaStream>,
}

/// How a test's arrays cross the link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Staged,
    Direct,
}

/// Runs `test` in every mood, on both routes.
pub fn on_every_gpu(mut test: impl FnMut(&Gpu, Route)) {
    for mood in MOODS {
        for route in [Route::Staged, Route::Direct] {
            println!("mood {mood}, {route:?}");
            test(&Gpu::new(mood), route);
        }
    }
}

impl Gpu {
    pub fn new(mood: u32) -> Self {
        Self::with_memory(mood, 64 * MIB)
    }

    pub fn with_memory(mood: u32, bytes: usize) -> Self {
        static NEXT: AtomicI32 = AtomicI32::new(0);
        let device = NEXT.fetch_add(1, Ordering::Relaxed);
        control!(lazy_install(device => i32, mood => u32, bytes => usize));
        Self { device, stream: vramscope_stream::context(device as usize).unwrap().default_stream() }
    }

    /// A pipeline with only `room` bytes for the test's arrays, so that small arrays are cut into many pieces.
    /// Array 0 takes up the rest of the smallest possible budget.
    pub fn pipeline<'host>(&self, room: usize, piece_rows: usize, route: Route) -> Pipeline<'host> {
        static BALLAST: [u8; 2 * MIB] = [0; 2 * MIB];
        let options = Options {
            budget: Some(2 * MIB),
            piece_rows: Some(piece_rows),
            pageable: if route == Route::Staged { Pageable::Stage } else { Pageable::Register },
            copy_threads: Some(3),
            staging_bytes: Some(200),
            ..Options::default()
        };
        let mut pipeline = Pipeline::new(&self.stream, options).unwrap();
        pipeline.read(&BALLAST[room..], vramscope_stream::Shape::WHOLE).unwrap();
        pipeline
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        control!(lazy_counts(self.device => i32, &raw mut counts => *mut Counts));
        counts
    }

    pub fn fail_call(&self, nth: u64) {
        control!(lazy_fail_call(self.device => i32, nth => u64));
    }

    pub fn launch_fault(&self) {
        control!(lazy_launch_fault(self.stream.cu_stream() => sys::CUstream));
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let counts = self.counts();
            assert_eq!((counts.objects, counts.pending, counts.misuses), (0, 0, 0), "{counts:?}");
        }
    }
}

/// Puts `kernel` in the piece's stream. It runs whenever the driver's mood says.
pub fn launch(piece: &Piece, kernel: impl FnOnce() + Send + 'static) -> Result<(), CallbackError> {
    launch_in(piece.stream(), kernel)
}

pub fn launch_in(stream: &CudaStream, kernel: impl FnOnce() + Send + 'static) -> Result<(), CallbackError> {
    unsafe extern "C" fn run(kernel: *mut c_void) {
        // SAFETY: this is the box made below, and the driver calls this once.
        unsafe { Box::from_raw(kernel.cast::<Box<dyn FnOnce()>>())() }
    }
    let kernel: Box<Box<dyn FnOnce()>> = Box::new(Box::new(kernel));
    // SAFETY: `run` takes what it is given here.
    Ok(unsafe { sys::cuLaunchHostFunc(stream.cu_stream(), Some(run), Box::into_raw(kernel).cast()) }.result()?)
}

/// For kernels: device memory as a slice.
pub fn device<T>(address: u64, len: usize) -> &'static mut [T] {
    // SAFETY: the stand-in's device memory is host memory, and kernels run one at a time.
    unsafe { std::slice::from_raw_parts_mut(address as *mut T, len) }
}
