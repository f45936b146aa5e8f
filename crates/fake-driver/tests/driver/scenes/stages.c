// The stages of a program recorded on an H200, with the device MiB measured after each.
#define HOLDS(mib) EXPECT(nvml_bytes(0), (mib) * MIB)

static uint64_t virtual_bytes;

// Allows for the fake's own malloc use.
#define VIRTUAL_GREW(mib) \
    do { \
        uint64_t before = virtual_bytes; \
        virtual_bytes = status_bytes("VmSize"); \
        EXPECT(llabs((long long)(virtual_bytes - before) / (long long)MIB - (mib)) <= 2, true); \
    } while (0)

int main(void) {
    HOLDS(0);
    virtual_bytes = status_bytes("VmSize");
    CHECK(cuInit(0));
    VIRTUAL_GREW(8256 + 4098 + 18);
    use_gpu(0);
    HOLDS(518);
    VIRTUAL_GREW(18 + 64 + 32 + 96 + 416);
    allocate(4);
    HOLDS(520);
    VIRTUAL_GREW(0);
    CUdeviceptr big = allocate(40 * GIB);
    HOLDS(41480);
    VIRTUAL_GREW(40960);

    CUlibrary library;
    CUkernel fill, stacky, heapy;
    CHECK(cuLibraryLoadData(&library, "fill 0 4096 0\nstacky 16384 4096 0\nheapy 0 4096 1\n", 0, 0, 0, 0, 0, 0));
    CHECK(cuLibraryGetKernel(&fill, library, "fill"));
    CHECK(cuLibraryGetKernel(&stacky, library, "stacky"));
    CHECK(cuLibraryGetKernel(&heapy, library, "heapy"));
    HOLDS(41480);
    CHECK(launch(fill, 0));
    HOLDS(41618);
    VIRTUAL_GREW(576);
    CHECK(launch(stacky, 0));
    HOLDS(45578);
    VIRTUAL_GREW(4512);
    CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1024));
    HOLDS(41618);
    VIRTUAL_GREW(-4512);
    CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 0));
    HOLDS(41354);
    CHECK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, GIB));
    HOLDS(41354);
    CHECK(launch(heapy, 0));
    HOLDS(42380);
    VIRTUAL_GREW(0);

    void *pinned;
    CHECK(cuMemAllocHost_v2(&pinned, GIB));
    HOLDS(42380);
    VIRTUAL_GREW(1024);
    CHECK(cuMemFreeHost(pinned));
    VIRTUAL_GREW(-1024);

    CUdeviceptr pooled;
    CHECK(cuMemAllocAsync(&pooled, 100 * MIB, 0));
    EXPECT(pooled, 0x302000000);
    HOLDS(42508);
    VIRTUAL_GREW(286336);
    CHECK(cuMemFreeAsync(pooled, 0));
    HOLDS(42508);
    CHECK(cuStreamSynchronize(0));
    HOLDS(42380);

    CUstream stream;
    for (int i = 0; i < 64; i++) CHECK(cuStreamCreate(&stream, 0));
    HOLDS(42414);
    CHECK(cuMemFree_v2(big));
    HOLDS(1454);
    VIRTUAL_GREW(-40960);

    size_t available, total;
    CHECK(cuMemGetInfo_v2(&available, &total));
    EXPECT(total, 150109880320);
    EXPECT(total - available, 1454 * MIB);
    print_nvml(0);
}
