// What the scenes of paging share. They run under a limit of 1 GiB, which leaves 20 frames of 20 MiB.
#include <semaphore.h>
#include <time.h>

#define CHUNK (20 * MIB)
// Eight buffers of this size are about twice what fits.
#define SIZE (100 * MIB)
#define COUNT 8
// A kernel that reads its data this often is worth moving it for.
#define OFTEN 20

typedef struct {
    CUdeviceptr at;
    size_t bytes, number;
} Operands;

// Each MiB gets a value of its own, so a chunk in the wrong place shows.
static FakeProgress paint_body(const FakeLaunch *launch) {
    const Operands *given = launch->parameters;
    for (size_t i = 0; i < given->bytes / MIB; i++) fakeFill(given->at + i * MIB, given->number * 37 + i, MIB);
    return FAKE_FINISHED;
}

static void bump_range(CUdeviceptr at, size_t bytes) {
    for (size_t i = 0; i < bytes / MIB; i++) {
        unsigned char value;
        fakeRead(&value, at + i * MIB, 1);
        fakeFill(at + i * MIB, value + 1, MIB);
    }
    fakeTouch(at, bytes, OFTEN);
}

static FakeProgress bump_body(const FakeLaunch *launch) {
    const Operands *given = launch->parameters;
    bump_range(given->at, given->bytes);
    return FAKE_FINISHED;
}

// Its pointer comes inverted, so that a pager cannot tell what it uses.
static FakeProgress bump_hidden_body(const FakeLaunch *launch) {
    const Operands *given = launch->parameters;
    bump_range(~given->at, given->bytes);
    return FAKE_FINISHED;
}

static FakeProgress scan_body(const FakeLaunch *launch) {
    const Operands *given = launch->parameters;
    fakeTouch(given->at, given->bytes, given->number);
    return FAKE_FINISHED;
}

static CUkernel paint_kernel, bump_kernel, bump_hidden_kernel, scan_kernel;
static CUcontext context;
static CUdeviceptr buffers[COUNT];
static unsigned bumps[COUNT];

static inline void start(void) {
    context = use_gpu(0);
    paint_kernel = KERNEL_WITH_BODY(paint_body, sizeof(Operands));
    bump_kernel = KERNEL_WITH_BODY(bump_body, sizeof(Operands));
    bump_hidden_kernel = KERNEL_WITH_BODY(bump_hidden_body, sizeof(Operands));
    scan_kernel = KERNEL_WITH_BODY(scan_body, sizeof(Operands));
}

static inline CUresult try_launch(CUkernel kernel, CUstream stream, CUdeviceptr at, size_t bytes, size_t number) {
    Operands operands = {at, bytes, number};
    return LAUNCH_WITH(kernel, stream, &operands);
}

static inline void paint(CUdeviceptr at, size_t bytes, size_t tag) {
    CHECK(try_launch(paint_kernel, 0, at, bytes, tag));
}

static inline void scan(CUdeviceptr at, size_t bytes, size_t passes) {
    CHECK(try_launch(scan_kernel, 0, at, bytes, passes));
}

static inline void bump(int index, CUstream stream) {
    CHECK(try_launch(bump_kernel, stream, buffers[index], SIZE, 0));
    bumps[index]++;
}

static inline void bump_hidden(int index, CUstream stream) {
    CHECK(try_launch(bump_hidden_kernel, stream, ~buffers[index], SIZE, 0));
    bumps[index]++;
}

static inline void expect_painted(CUdeviceptr at, size_t bytes, size_t tag, unsigned bump_count) {
    CHECK(cuCtxSynchronize());
    for (size_t i = 0; i < bytes / MIB; i++) {
        unsigned char found;
        CHECK(cuMemcpyDtoH_v2(&found, at + i * MIB + MIB - 1, 1));
        EXPECT(found, (unsigned char)(tag * 37 + i + bump_count));
    }
}

static inline void make_buffers(CUdeviceptr (*allocator)(size_t)) {
    for (int i = 0; i < COUNT; i++) paint(buffers[i] = allocator(SIZE), SIZE, i);
    CHECK(cuCtxSynchronize());
}

// Works on each buffer for a while, which makes a pager move them all.
static inline void churn(CUstream stream) {
    for (int i = 0; i < COUNT; i++)
        for (int times = 0; times < 3; times++) bump(i, stream);
}

static inline void check_buffers(void) {
    for (int i = 0; i < COUNT; i++) expect_painted(buffers[i], SIZE, i, bumps[i]);
}

static inline FakeCounts counts(void) {
    FakeCounts counts;
    CHECK(fakeGetCounts(0, &counts));
    return counts;
}

// What kernels use in RAM during a statement.
#define BYTES_USED_IN_RAM(...)                        \
    ({                                                \
        CHECK(cuCtxSynchronize());                    \
        uint64_t before_ = counts().kernel_ram_bytes; \
        __VA_ARGS__;                                  \
        CHECK(cuCtxSynchronize());                    \
        counts().kernel_ram_bytes - before_;          \
    })

// ---- Parking another thread in the middle of a driver call

static sem_t parked, released;
static pthread_t parked_thread;
static bool was_released;

static inline void park(void) {
    if (gettid() == getpid()) return;
    sem_post(&parked);
    sem_wait(&released);
}

// Starts a thread, and returns once it has come to a halt in the named call.
static inline void park_thread_in(const char *call, void *(*work)(void *), void *argument) {
    sem_init(&parked, 0, 0), sem_init(&released, 0, 0);
    CHECK(fakeSetCallback(call, park));
    pthread_create(&parked_thread, NULL, work, argument);
    sem_wait(&parked);
}

// Lets that thread run to its end, unless it already has.
static inline void release_thread(void) {
    if (was_released) return;
    was_released = true;
    sem_post(&released);
    pthread_join(parked_thread, NULL);
}

// ---- Letting another thread work in the middle of a stop

static sem_t intruder_may_begin, intruder_has_finished;
static void (*intruders_work)(void);

static inline void *intrude(void *unused) {
    CHECK(cuCtxSetCurrent(context));
    sem_wait(&intruder_may_begin);
    intruders_work();
    sem_post(&intruder_has_finished);
    return NULL;
}

// A thread that is held back does not finish, so this waits only for as long as one that is not could need.
static inline void let_intruder_try(void) {
    CHECK(fakeSetCallback("cuMemUnmap", NULL));
    sem_post(&intruder_may_begin);
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += 1;
    sem_timedwait(&intruder_has_finished, &until);
}

// Starts a thread that does `work` when a chunk is next unmapped.
static inline pthread_t intrude_at_next_unmap(void (*work)(void)) {
    sem_init(&intruder_may_begin, 0, 0), sem_init(&intruder_has_finished, 0, 0);
    intruders_work = work;
    pthread_t thread;
    pthread_create(&thread, NULL, intrude, NULL);
    CHECK(fakeSetCallback("cuMemUnmap", let_intruder_try));
    return thread;
}

// ---- The stand-in for a framework's library, in pool.c

CUresult pool_allocate(CUdeviceptr *at, size_t bytes);
CUresult pool_reserve(CUdeviceptr *at, size_t bytes, CUdeviceptr wanted);
CUresult pool_create(CUmemGenericAllocationHandle *handle, size_t bytes, int handle_types);
CUresult pool_ask_about(CUdeviceptr at);
void tensor_made(CUdeviceptr at, size_t bytes);
void tensor_freed(CUdeviceptr at, size_t bytes);

static inline CUdeviceptr new_block(size_t bytes) {
    CUdeviceptr at;
    CHECK(pool_allocate(&at, bytes));
    return at;
}

static inline CUdeviceptr new_tensor(size_t bytes) {
    CUdeviceptr at = new_block(bytes);
    tensor_made(at, bytes);
    return at;
}

static inline void allow(CUdeviceptr at, size_t bytes, int device) {
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemSetAccess(at, bytes, &access, 1));
}

// As PyTorch grows an expandable segment.
static inline void map_pages(CUdeviceptr at, size_t count, CUmemGenericAllocationHandle *handles) {
    for (size_t i = 0; i < count; i++) CHECK(pool_create(&handles[i], CHUNK, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    for (size_t i = 0; i < count; i++) CHECK(cuMemMap(at + i * CHUNK, CHUNK, 0, handles[i], 0));
    allow(at, count * CHUNK, 0);
}
