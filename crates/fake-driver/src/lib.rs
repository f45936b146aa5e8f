//! A stand-in `libcuda.so.1` and `libnvidia-ml.so.1`, so that tests can drive the real binary and the real hook with
//! no GPU. Nothing here ships, and no published figure comes from it.
//!
//! ```
//! use vramscope_fake_driver::{MIB, Machine, figure};
//!
//! let machine = Machine::default();
//! let program = machine.compile("solver", "int main(void) { use_gpu(0); allocate(200 * MIB); print_nvml(0); }");
//! let output = machine.command(program).output().unwrap();
//! assert_eq!(figure(&output.stdout, "nvml"), 718 * MIB);
//! ```
//!
//! A [`Machine`] is a temporary folder that describes its [`Gpu`]s and records what each live process holds. A
//! [`Program`] is a test's C source, with the helpers of `c/include/scene.h` and the calls of
//! `c/include/fake_cuda_calls.h`. The libraries are in `c/`.
//!
//! # What a preloaded library sees
//!
//! The fake makes the real driver's `ioctl`, `mmap` and `munmap` calls through libc, on the calling thread. A seccomp
//! filter stands in for the kernel: each request leaves with its answer filled in, and takes effect only if its status
//! is still 0 afterwards. The filter stays with the process and its children.
//!
//! | Call | Device memory on the default GPU |
//! |---|---|
//! | New context | 104 MiB in small blocks, then 414 MiB of kernel stacks |
//! | `cuMemAlloc`, arrays | Rounded up to 2 MiB; `cuMemAlloc` requests of up to 1 MiB share a block |
//! | Stack limit, launch, graph instantiation | The stack block is freed and taken again at its new size |
//! | First launch of a kernel that uses `malloc` | The heap limit plus 2 MiB |
//! | First use of a kernel | Its code, in 2 MiB blocks. Loading a module, but not a library, loads its first kernel |
//! | Pools | 32 MiB blocks, released at a synchronisation down to the threshold; they outlive the context |
//! | Graph allocations | 32 MiB blocks, from the launch until `cuDeviceGraphMemTrim` |
//! | Streams | The first three are free, and 64 take 34 MiB |
//! | Imports | None until the owner lets go |
//! | Pinned, managed, host VMM | None |
//!
//! The stack block is 264 MiB for each KiB per thread, plus 150 MiB, or 286 MiB once a module that uses `malloc` has
//! run. It scales with the GPU's SMs and threads. A refused block is asked for twice, except by pools and
//! `cuMemCreate`.
//!
//! Copies keep their data, but kernels do nothing. A copy fails with error 1 on a device address that is unmapped or
//! has no access, or on a host buffer inside the driver's reservations. It fails with error 700 if host memory has
//! taken a device address, or if queued work found its memory freed. Work runs when it is submitted, unless
//! `fakeStreamHold` holds its stream.
//!
//! # Settings
//!
//! [`Machine`] has a method for the common ones. The rest go through [`Machine::set`] and [`Machine::set_gpu`].
//!
//! | Key | Of | Meaning |
//! |---|---|---|
//! | `driver_version`, `cuda_version` | machine | What the version queries return |
//! | `nvml_init_error` | machine | The error that `nvmlInit` returns |
//! | `largest_pinned` | machine | A pinned request above this many bytes fails |
//! | `pinned_resident` | machine | 0 leaves pinned pages untouched, so that they cost no RAM |
//! | `foreign` | GPU | Bytes that unlisted processes hold |
//! | `attribute_N` | GPU | The value of device attribute N |
//!
//! # Where it differs from the real driver
//!
//! - A card's used memory is exactly what its processes hold. A real one shows about 9 MiB more.
//! - Host VMM blocks use no RAM until a copy writes to them.
//! - A block whose owner has let go counts once for each import of it.
//! - A freed range in a pool is reused only once its stream reaches the free, and never within one graph.
//! - One lock covers every call, so calls from several threads do not overlap.
#![cfg(target_os = "linux")]

mod gpu;
mod machine;
mod program;

pub use gpu::Gpu;
pub use machine::{IoctlLayout, Machine, Moment};
pub use program::{Program, figure};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;
