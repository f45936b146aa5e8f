// Reports tensors as PyTorch's allocator does, from 16,384 stacks of 30 frames, with a peak that keeps rising.
// Its argument is the number of events.
typedef struct { signed char type, index; } Device;
void _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(CUdeviceptr, long, size_t, size_t, Device);

static long events;
static size_t live;

static void report(CUdeviceptr at, long bytes) {
    _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(at, bytes, live += bytes, GIB, (Device){1, 0});
    events++;
}

// Each bit of `path` chooses between two lines.
static void descend(unsigned path, int depth, CUdeviceptr at) {
    if (depth == 0) report(at, 512);
    else if (path & 1) descend(path >> 1, depth - 1, at);
    else descend(path >> 1, depth - 1, at);
}

int main(int argc, char **argv) {
    use_gpu(0);
    CUdeviceptr cache = allocate(GIB);
    for (long wanted = atol(argv[1]), step = 0; events < wanted; step++) {
        CUdeviceptr at = cache + live;
        descend(step % 16384, 24, at);
        if (step % 1021) report(at, -512);
    }
}
