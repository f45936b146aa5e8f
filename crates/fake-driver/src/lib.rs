//! A stand-in `libcuda` and NVML, so that tests can drive the real binary with no GPU.
