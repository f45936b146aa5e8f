// What the tests' programs share, beyond the fake driver's own helpers.
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

// Forks a child that runs a statement or a block and exits 0. Gives the child's PID.
#define IN_CHILD(...)          \
    ({                         \
        pid_t child_ = fork(); \
        if (child_ == 0) {     \
            __VA_ARGS__;       \
            exit(0);           \
        }                      \
        child_;                \
    })

static inline CUresult try_allocate(size_t bytes) {
    CUdeviceptr address;
    return DRIVER(cuMemAlloc_v2)(&address, bytes);
}

static inline CUdeviceptr allocate_async(size_t bytes, CUstream stream) {
    CUdeviceptr address;
    CHECK(DRIVER(cuMemAllocAsync)(&address, bytes, stream));
    return address;
}

static inline CUstream new_stream(void) {
    CUstream stream;
    CHECK(DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static inline size_t free_bytes(void) {
    size_t available, total;
    CHECK(DRIVER(cuMemGetInfo_v2)(&available, &total));
    return available;
}

static inline CUdeviceptr map_physical(size_t bytes, CUmemGenericAllocationHandle *handle) {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr address;
    CHECK(DRIVER(cuMemAddressReserve)(&address, bytes, 0, 0, 0));
    CHECK(DRIVER(cuMemCreate)(handle, bytes, &properties, 0));
    CHECK(DRIVER(cuMemMap)(address, bytes, 0, *handle, 0));
    CHECK(DRIVER(cuMemSetAccess)(address, bytes, &access, 1));
    return address;
}

static inline void *map_at(CUdeviceptr hint, size_t bytes, int flags) {
    return mmap((void *)hint, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static inline void *touch(size_t bytes) { return map_at(0, bytes, MAP_POPULATE); }

static inline void in_threads(int count, void *(*work)(void *)) {
    pthread_t threads[count];
    for (long i = 0; i < count; i++) EXPECT(pthread_create(&threads[i], NULL, work, (void *)i), 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

// Once a program has a pool that can be exported, none of its stream-ordered allocations is paged.
static inline void keep_pools_from_paging(void) {
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                 {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CHECK(DRIVER(cuMemPoolCreate)(&(CUmemoryPool){0}, &properties));
}

// Under a limit of 1 GiB, this leaves the GPU with only the headroom that --spill keeps, and nothing to page out.
static inline void fill_the_gpu(void) {
    keep_pools_from_paging();
    map_physical(378 * MIB, &(CUmemGenericAllocationHandle){0});
}
