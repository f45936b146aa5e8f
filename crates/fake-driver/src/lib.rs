//! A stand-in `libcuda` and NVML, so that tests can drive the real binary with no GPU.
#![cfg(target_os = "linux")]

mod gpu;
mod machine;

pub use gpu::Gpu;
pub use machine::Machine;

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;
