// What the files of the stand-in libcuda share. One lock guards all of it.
#pragma once
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "../include/fake_cuda.h"
#include "../state.h"

#pragma GCC visibility push(hidden)

#define MIB ((uint64_t)1 << 20)
#define GRANULE (2 * MIB)
#define SMALL_ALIGNMENT 512
#define MAX_REQUEST ((uint64_t)1 << 46) // refused outright, so that rounding cannot overflow
#define HOST (-1)                       // in place of a device's ordinal
#define UNUSED __attribute__((unused))

// Access rights are a mask, with a bit for each device that may read and one for each that may write.
#define MAY_READ(device) (1u << (device))
#define MAY_WRITE(device) (1u << (MAX_GPUS + (device)))
#define ALL_DEVICES (~0u)

// Returns from the calling function if the call fails.
#define TRY(call) \
    do { \
        CUresult failure_ = (call); \
        if (failure_) return failure_; \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

// Opens an API call: fails unless the driver is usable, and holds the lock until the call returns.
// As it returns, queued work gets an opportunity to run.
#define ENTER \
    if (!driver_ready) return CUDA_ERROR_NOT_INITIALIZED; \
    __attribute__((cleanup(driver_leave))) UNUSED int entered_ = driver_enter()

// The same for a test's own questions, which must not change the order of work.
#define ENTER_WITHOUT_RUNNING_WORK \
    if (!driver_ready) return CUDA_ERROR_NOT_INITIALIZED; \
    __attribute__((cleanup(driver_unlock))) UNUSED int entered_ = driver_enter()

// The same for a call that needs a current context, which it names `context`.
#define ENTER_CONTEXT \
    ENTER; \
    struct context *context; \
    TRY(context_current(&context))

// The same for a call on a stream, which it names `stream`.
#define ENTER_STREAM(handle) \
    ENTER; \
    struct stream *stream; \
    TRY(stream_resolve(handle, &stream))

static inline uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }
static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

static inline void *zeroed(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory) abort();
    return memory;
}

#define NEW(type, ...) ((type *)memcpy(zeroed(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type)))

// ranges.c

struct range {
    uint64_t start, size;
};

// A tree holds structs that begin with a range, none overlapping another.
bool tree_insert(void **tree, struct range *range);
void *tree_find(void **tree, uint64_t start, uint64_t size);
void tree_remove(void **tree, struct range *range);

// The free parts of a range, lowest first. Taking returns 0 if nothing fits.
struct hole;
uint64_t holes_take(struct hole **holes, uint64_t size, uint64_t alignment);
void holes_give(struct hole **holes, uint64_t start, uint64_t size);
void holes_clear(struct hole **holes);

// device.c

struct device {
    int gpu; // the machine's index, which is also NVML's
    CUuuid uuid;
    uint64_t total, sms, threads_per_sm;
    uint32_t object;
    unsigned schedule, random; // the flags of fakeSetSchedule, and the state of its chance
    FakeCounts counts;
    uint64_t failing_call; // in terms of `counts.calls`
    double nanoseconds;    // the simulated clock
    uint64_t ram_bytes;    // that all its work has read or written in RAM
};

// The machine's settings that are read once, at cuInit. The crate's documentation describes them.
struct settings {
    bool host_numa, host_export, old_driver, bare_contexts, host_visible_memory;
};

extern _Atomic bool driver_ready;
extern pthread_mutex_t driver_lock;
extern struct device devices[MAX_GPUS];
extern int device_count;
extern struct usage *usage;
extern struct settings settings;

int driver_enter(void);
void driver_leave(int *entered);
void driver_unlock(int *entered);
bool driver_held_by_this_thread(void);
CUresult device_check(CUdevice device);
// A device's ordinal, or HOST.
CUresult location_resolve(CUmemLocation location, int *place);
CUresult access_apply(unsigned *allowed, const CUmemAccessDesc *access, size_t count);

// rm.c: the resource manager's ioctls

struct rm_object {
    uint32_t client, handle;
};

bool rm_open(void);
void rm_attach(struct device *device);
bool rm_allocate(int place, uint64_t bytes, struct rm_object *object);
bool rm_pin(void *pointer, uint64_t bytes, struct rm_object *object);
bool rm_duplicate(int place, struct rm_object source, struct rm_object *object);
void rm_free(int place, struct rm_object object);

// addresses.c: host address space

enum placement { TRANSIENT, LASTING, LOW };

extern bool addresses_collided;
bool addresses_open(void);
bool addresses_open_context(void);
// Taking returns 0 on failure.
uint64_t addresses_take(uint64_t size, uint64_t alignment, enum placement placement);
// With no hint, asks for the addresses after the last such reservation.
uint64_t addresses_take_near(uint64_t hint, uint64_t size);
void addresses_give(uint64_t start, uint64_t size);
bool addresses_reserved(uint64_t start, uint64_t size);

// contents.c: each call takes the tree's root and its span

#define LEAF_BYTES ((uint64_t)16 << 10)

// With neither children nor bytes, every byte is `fill`.
struct contents {
    struct contents *children;
    char *bytes;
    unsigned char fill;
};

// The span of a tree for this many bytes.
uint64_t contents_span(uint64_t size);
void contents_clear(struct contents *root);
// With a null `data`, writes `fill`.
void contents_write(struct contents *root, uint64_t span, uint64_t offset, const char *data, int fill, uint64_t size);
void contents_read(const struct contents *root, uint64_t span, uint64_t offset, char *data, uint64_t size);
uint64_t contents_filled_run(const struct contents *root, uint64_t span, uint64_t offset, uint64_t size,
                             unsigned char *fill);

// block.c: physical memory

struct block {
    struct range identity; // the block's own address, for trees of handles
    int place;
    uint64_t size;
    struct rm_object object;
    int references;
    int handles, handle_types; // of the VMM calls; each handle is also a reference
    int bare_mappings;         // those of cuMemMap that have never been given access
    bool spoiled;              // see `unmap` in vmm.c
    CUmemLocation location;    // as cuMemCreate was given it
    struct contents contents;
    struct share *share; // once exported or imported
    int shared_fd;       // where the contents then are
};

CUresult block_create(int place, uint64_t size, struct block **block);
void block_release(struct block *block);
// With a null `data`, writes `fill`.
void block_write(struct block *block, uint64_t offset, const char *data, int fill, uint64_t size);
void block_read(struct block *block, uint64_t offset, char *data, uint64_t size);
// How many bytes from `offset` on are known, without reading them, to have one value. It may be 0.
uint64_t block_filled_run(const struct block *block, uint64_t offset, uint64_t size, unsigned char *fill);
CUresult block_export(struct block *block);
CUresult block_import(int fd, struct block **block);

// mapping.c: what a device address leads to

struct mapping {
    struct range range;
    struct block *block;    // null for host pages
    bool host_visible;      // the contents are at the address itself, and not in the block
    unsigned allowed;       // access rights
    bool bare;              // counted in its block's `bare_mappings`
    struct rm_object pages; // of pinned host pages
};

struct mapping *mapping_find(uint64_t start, uint64_t size);

static inline bool mapping_in_ram(const struct mapping *mapping) {
    return !mapping->block || mapping->block->place == HOST;
}

// Takes over one reference to the block. The range must be free.
struct mapping *mapping_add(uint64_t start, uint64_t size, struct block *block, unsigned allowed);
void mapping_remove(struct mapping *mapping);
// A mapping with addresses of its own.
CUresult region_create(int place, uint64_t size, enum placement placement, struct mapping **region);
CUresult region_create_host(uint64_t size, enum placement placement, struct mapping **region);
// Moves a new region's contents to its own addresses, where the host can reach them.
CUresult region_show_to_host(struct mapping *region);
void region_destroy(struct mapping *region);

struct regions {
    struct mapping *region;
    struct regions *next;
};

void regions_push(struct regions **list, struct mapping *region);
CUresult regions_grow(struct regions **list, int place, uint64_t size, enum placement placement);
void regions_destroy(struct regions **list);

// context.c

struct context {
    int device;
    bool alive, primary;
    int retains;
    unsigned flags; // as cuCtxSetFlags left them
    uint64_t life; // 0 once it has ended. A primary context that begins again gets a new number
    CUresult fault; // set once work has used a bad address; the context is then lost
    struct regions *own;
    struct mapping *stacks, *heap;
    uint64_t stack_limit, heap_limit, printf_limit;
    uint64_t stack_per_thread; // what `stacks` was sized for
    bool malloc_loaded;
    unsigned streams_alive, stream_granules;
    struct stream *legacy_stream, *barrier_stream;
    struct peer *peers;
};

CUresult context_check(struct context *context);
struct context *context_primary(CUdevice device);
CUresult context_current(struct context **context);
CUresult context_fit_stacks(struct context *context, uint64_t kernel_stack);
CUresult context_need_heap(struct context *context);

// Each frees what a context holds of its kind.
void allocations_end_context(struct context *context);
void arrays_end_context(struct context *context);
void modules_end_context(struct context *context);
void peers_end_context(struct context *context);
void streams_end_context(struct context *context);

// memory.c

enum kind { PLAIN, MANAGED, PINNED, REGISTERED, IMPORTED, POOLED };

struct allocation {
    struct range range;
    enum kind kind;
    uint64_t id;
    struct context *context; // null for POOLED, which outlives contexts
    struct mapping *region;
    struct granule *granule; // set if the region is shared with other small allocations
    struct pool *pool;
    bool graph_owns_addresses;
    LIST_ENTRY(allocation) link;
};

struct allocation *allocation_add(struct allocation allocation);
// The allocation that starts at exactly this address.
struct allocation *allocation_at(uint64_t address);
struct allocation *allocation_around(uint64_t address);
void allocation_forget(struct allocation *allocation);
void allocation_free(struct allocation *allocation);
// With `host_visible_memory`, fills new memory with a byte that no test expects.
void allocation_poison(const struct allocation *allocation);

// vmm.c

bool vmm_reserved(uint64_t address);

// access.c: each returns false, and loses the context, at an address that its device may not use

bool device_read(struct context *context, uint64_t address, char *to, uint64_t size);
bool device_write(struct context *context, uint64_t address, const char *from, uint64_t size);
bool device_fill(struct context *context, uint64_t address, unsigned char value, uint64_t size);
bool device_copy(struct context *context, uint64_t to, uint64_t from, uint64_t size);
bool device_touch(struct context *context, uint64_t address, uint64_t size, unsigned passes);
// Gives the first byte's value, and cuts `size` to the bytes in a row that have it.
bool device_read_run(struct context *context, uint64_t address, uint64_t *size, unsigned char *value);

// clock.c: each moves the device's simulated clock on

void clock_launch(const struct context *context);
void clock_ram_traffic(const struct context *context, uint64_t bytes);
void clock_device_traffic(const struct context *context, uint64_t bytes);

// interference.c: what a test has asked to happen in a named call

enum failing_call { FAIL_ADDRESS_RESERVE, FAIL_CREATE, FAIL_MAP, FAIL_SET_ACCESS, FAIL_MEMCPY_ASYNC, FAILING_CALLS };
enum callback_point {
    BEFORE_LAUNCH,
    BEFORE_ATTRIBUTE,
    BEFORE_PARAMETER_INFO,
    AFTER_UNMAP,
    AFTER_BEGIN_CAPTURE,
    CALLBACK_POINTS
};

CUresult interference_fail(enum failing_call call);
// For use outside ENTER.
void interference_call_back(enum callback_point point);

// audit.c

static inline FakeCounts *counts_of(const struct context *context) { return &devices[context->device].counts; }
// Fails if the context is lost, or if this is the call that a test wants to fail.
CUresult audit_call(struct context *context);
void audit_allocation(const struct allocation *allocation);
// For the program's own frees. What the end of a context frees still counts as leaked.
void audit_free(const struct allocation *allocation);
// For the blocks that cuMemCreate makes in RAM.
void audit_host_block(uint64_t size);
void audit_host_block_free(uint64_t size);
// Counts a misuse, and returns the error.
CUresult audit_misuse(struct context *context, CUresult error);
// Each counts a misuse if its expectation is not met.
void audit_expect_idle(struct context *context);
void audit_copy_bounds(struct context *context, uint64_t address, uint64_t size);

// stream.c

// A point in a stream, which an event names.
struct mark {
    struct stream *stream; // null once the stream has got there
    unsigned references;
    double nanoseconds; // the device's clock when it got there
};

// Bookkeeping is never late. Each other kind is the flag that makes it late.
enum work_kind {
    BOOKKEEPING = 0,
    UPLOAD = FAKE_LATE_UPLOADS,
    KERNEL = FAKE_LATE_KERNELS,
    DOWNLOAD = FAKE_LATE_DOWNLOADS,
};

// One step of a stream.
struct work {
    // Returns false if the step has not finished. It is then called again later.
    bool (*run)(struct work *work, struct context *context);
    enum work_kind kind;
    struct mark *awaited; // the step cannot start before this
    // These mean what `run` takes them to mean.
    void *subject;
    uint64_t address, size, value;
    // Data of the caller's, which is copied with the step if the step must outlive the call.
    const void *payload;
    uint64_t payload_bytes;
    uint64_t serial; // the order of submission, over all streams
    struct work *next;
};

struct stream {
    struct range identity;
    struct context *context;
    uint64_t id;
    bool legacy, blocking, held, destroyed;
    bool barrier;        // each of its steps waits for all earlier work of the context
    bool orphaned;       // the program still had it when its context ended
    uint64_t held_since; // in terms of the serial numbers of work
    uint64_t thread;     // the number of a per-thread stream's thread
    struct work *first, *last;
    struct capture *capture;
    LIST_ENTRY(stream) link;
};

LIST_HEAD(stream_list, stream);
extern struct stream_list streams;

CUresult stream_resolve(CUstream handle, struct stream **stream);
// The context's barrier, a stream that the program never sees.
struct stream *stream_barrier(struct context *context);

// schedule.c

// The copy and its payload are one allocation, for `free`.
struct work *work_copy(const struct work *work);
// Runs the work, queues it, or adds it to the graph being captured.
CUresult stream_submit(struct stream *stream, struct work work);
bool stream_idle(const struct stream *stream);
// Runs one step that a busy stream needs, in it or in a stream that it waits for. Returns false if nothing moved.
bool stream_advance(struct stream *stream);
void stream_set_held(struct stream *stream, bool held);
// Each runs what it needs. If it must wait for another thread, it releases the lock.
CUresult stream_wait(struct stream *stream);
CUresult mark_wait(struct mark *mark);
CUresult context_wait(struct context *context);
void schedule_run_due(void);
// Runs all that can run, late or not. A null context stands for all of them.
void schedule_run_all(struct context *context);
void schedule_after_unmap(void);

// module.c

// Takes the memory that a launch needs, for code, stacks and the heap, and gives the kernel's name.
CUresult function_prepare(struct function *handle, struct stream *stream, const char **name);

// kernel.c

CUresult kernel_parameter(const char *name, size_t index, size_t *offset, size_t *size);
CUresult kernel_submit(struct stream *stream, const char *name, const CUlaunchConfig *config, void **arguments,
                       void **extra);

// pool.c

struct pool *pool_for_graphs(int device);
CUresult pool_take_addresses(struct pool *pool, uint64_t size, uint64_t *address);
void pool_give_addresses(struct pool *pool, uint64_t address, uint64_t size);
CUresult pool_back(struct pool *pool, uint64_t address, uint64_t size);
struct allocation *pool_occupy(struct pool *pool, uint64_t address, uint64_t size);
// With a null stream, frees at once and releases what falls idle.
CUresult pool_free(struct allocation *allocation, struct stream *stream);
void pools_release_idle(void);

// capture.c

enum capture_target { NEW_GRAPH, EXISTING_GRAPH, COMMAND_LIST };

struct capture {
    enum capture_target target;
    struct graph *graph;
    struct stream *origin;
    int mode;
    bool invalidated;
    pthread_t thread;
};

// The capture that a graph is being built by, if it is still going on.
struct capture *capture_of(const struct graph *graph);
// Each fails, and ruins the captures concerned, if a call may not be made now.
CUresult capture_check_unsafe(void);
CUresult capture_check_context(struct context *context);
CUresult capture_check_stream(struct stream *stream);
CUresult capture_check_wait(struct stream *stream);

// graph.c

struct graph *graph_create(void);
void graph_clear(struct graph *graph);
void graph_need_stack(struct graph *graph, uint64_t kernel_stack);
void graph_add_work(struct graph *graph, const struct work *work);
CUresult graph_add_allocation(struct graph *graph, int device, uint64_t size, CUdeviceptr *address);
CUresult graph_add_free(struct graph *graph, uint64_t address);

#pragma GCC visibility pop
