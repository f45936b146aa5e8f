// Stands for PyTorch's libc10.so: the two functions that its profiler listens on.
typedef struct { signed char type, index; } Device;
long profiler_events;
void _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(CUdeviceptr at, long bytes, size_t live, size_t cache, Device device) {
    profiler_events++;
}
void _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE(long bytes, size_t live, size_t cache, Device device) {
    profiler_events++;
}
