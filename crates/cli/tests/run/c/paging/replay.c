// Replays a job that was recorded on a GPU, from standard input, with the allocator that ALLOCATOR names. Its kernels
// only take time. The format is in crates/pager/tests/policy/logs.
//
// With TIMES_STEPS set to 1, for tests/bench/fitting_job.sh, they do nothing at all and each step's time is printed.
#include <search.h>

#ifndef TIMES_STEPS
#define TIMES_STEPS 0
#endif

enum { CACHING, EXPANDABLE, STREAM_ORDERED };
#define MOST_POINTERS 240
#define MOST_KERNELS 400

// A block or an array: where it was in the log, and where it is now.
typedef struct {
    size_t offset, bytes;
    CUdeviceptr at;
} Piece;
static void *blocks, *arrays;

static int compare(const void *left, const void *right) {
    const Piece *one = left, *other = right;
    return one->offset + one->bytes <= other->offset ? -1 : other->offset + other->bytes <= one->offset;
}

static void add(void **tree, Piece piece) {
    tsearch(memcpy(malloc(sizeof piece), &piece, sizeof piece), tree, compare);
}

static Piece *find(void **tree, size_t offset) {
    Piece **found = tfind(&(Piece){offset, 1}, tree, compare);
    return found ? *found : NULL;
}

// The sizes are 32 bits each, in KiB, so that no word of them looks like a pointer.
typedef struct {
    CUdeviceptr pointers[MOST_POINTERS];
    uint32_t kibibytes[MOST_POINTERS], passes;
} Uses;

static FakeProgress use_body(const FakeLaunch *launch) {
    if (TIMES_STEPS) return FAKE_FINISHED;
    const Uses *uses = launch->parameters;
    for (int i = 0; uses->pointers[i]; i++) fakeTouch(uses->pointers[i], uses->kibibytes[i] * KIB, uses->passes);
    return FAKE_FINISHED;
}

static CUkernel kernels[MOST_KERNELS];
static uint32_t passes[MOST_KERNELS];

static void define_kernel(unsigned number, const char *name) {
    char own_name[16];
    sprintf(own_name, "k%u", number);
    kernels[number] = scene_define_kernel(own_name, use_body, 1, (size_t[]){sizeof(Uses)});
    bool rereads = strstr(name, "gemm") || strstr(name, "nvjet") || strstr(name, "cutlass") || strstr(name, "conv");
    passes[number] = rereads ? OFTEN : 1;
}

static void take_block(size_t offset, size_t bytes) {
    static CUdeviceptr segment;
    static size_t mapped_bytes;
    if (ALLOCATOR == CACHING) add(&blocks, (Piece){offset, bytes, new_block(bytes)});
    if (ALLOCATOR != EXPANDABLE) return;
    if (!segment) CHECK(pool_reserve(&segment, 100 * GIB, 0));
    for (; mapped_bytes < offset + bytes; mapped_bytes += CHUNK)
        map_pages(segment + mapped_bytes, 1, &(CUmemGenericAllocationHandle){0});
    add(&blocks, (Piece){offset, bytes, segment + offset});
}

static void make_array(size_t offset, size_t bytes) {
    const Piece *block = find(&blocks, offset);
    CUdeviceptr at = ALLOCATOR == STREAM_ORDERED ? allocate_async(bytes, 0) : block->at + offset - block->offset;
    if (ALLOCATOR != STREAM_ORDERED) tensor_made(at, bytes);
    add(&arrays, (Piece){offset, bytes, at});
}

static void free_array(size_t offset) {
    Piece *array = find(&arrays, offset);
    if (ALLOCATOR == STREAM_ORDERED) CHECK(cuMemFreeAsync(array->at, 0));
    else tensor_freed(array->at, array->bytes);
    tdelete(array, &arrays, compare);
    free(array);
}

static void run_kernel(unsigned number, char *offsets) {
    Uses uses = {.passes = passes[number]};
    const Piece *previous = NULL;
    for (int count = 0; *offsets == ' ' && count < MOST_POINTERS - 1;) {
        size_t offset = strtoull(offsets, &offsets, 10);
        const Piece *array = find(&arrays, offset);
        if (!array || array == previous) continue;
        uses.pointers[count] = array->at + offset - array->offset;
        uses.kibibytes[count++] = (array->offset + array->bytes - offset) / KIB;
        previous = array;
    }
    CHECK(LAUNCH_WITH(kernels[number], 0, &uses));
}

static void print_time_of_step(void) {
    static uint64_t began;
    CHECK(cuCtxSynchronize());
    struct timespec clock;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock);
    uint64_t now = clock.tv_sec * 1000000 + clock.tv_nsec / 1000;
    if (began) print_figure("step_microseconds", now - began);
    began = now;
}

// The figures are for the last step, which begins with the kernel FIRST_KERNEL.
int main(void) {
    start();
    FakeCounts at_step = counts();
    for (char line[8192], *rest; fgets(line, sizeof line, stdin);) {
        size_t first = strtoull(line + 2, &rest, 10);
        bool begins_step = line[0] == 'L' && first == FIRST_KERNEL;
        if (begins_step) at_step = counts();
        if (begins_step && TIMES_STEPS) print_time_of_step();
        if (line[0] == 'K') define_kernel(first, rest);
        if (line[0] == 'M') take_block(first, strtoull(rest, NULL, 10));
        if (line[0] == 'A') make_array(first, strtoull(rest, NULL, 10));
        if (line[0] == 'F') free_array(first);
        if (line[0] == 'L') run_kernel(first, rest);
    }
    CHECK(cuCtxSynchronize());
    print_figure("brought_in", counts().uploaded_bytes - at_step.uploaded_bytes);
    print_figure("sent_out", counts().downloaded_bytes - at_step.downloaded_bytes);
    print_figure("used_in_ram", counts().kernel_ram_bytes - at_step.kernel_ram_bytes);
}
