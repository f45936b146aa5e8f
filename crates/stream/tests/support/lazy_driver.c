// A stand-in libcuda that runs work as early or as late as CUDA allows, so that a missing wait corrupts the data.
//
// Device memory is host memory, and a kernel is a host function (cuLaunchHostFunc). Each device number is a separate
// machine with its own mood, so tests can run side by side. Functions named lazy_* are for the tests.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { OK, INVALID_VALUE, OUT_OF_MEMORY, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, ILLEGAL_ADDRESS = 700 };
enum { ALREADY_REGISTERED = 712, UNKNOWN = 999, DEVICES = 8192, GRANULE = 2 << 20 };
typedef enum { UPLOAD, KERNEL, DOWNLOAD, WAIT, FAULT } Kind;
typedef enum { DEVICE, PINNED, REGISTERED } Memory;

// A point in a stream.
typedef struct { struct Stream *stream; uint64_t count; } Event;
typedef struct Work { Kind kind; void *to; const void *from; size_t bytes; void (*function)(void *); Event after; struct Work *next; } Work;
typedef struct Stream { Work *first, *last; uint64_t queued, done; struct Stream *next; } Stream;
typedef struct Block { char *start; size_t bytes; Memory memory; uint64_t id; struct Block *next; } Block;

typedef struct {
  uint64_t objects;   // Blocks, streams and events that are alive.
  uint64_t pending;   // Copies and kernels that have not run.
  uint64_t misuses;   // Copies outside a block, and frees under pending work.
  uint64_t device_bytes, peak_device_bytes, pinned_bytes, peak_pinned_bytes, registered_bytes;
  uint64_t uploaded_bytes, downloaded_bytes, calls, retains;
} Counts;

typedef struct {
  pthread_mutex_t lock;
  Stream legacy;  // Heads the list of streams.
  Block *blocks;
  Counts counts;
  uint64_t capacity, failing_call, next_id;
  unsigned mood, random;
  int fault;
} Context;

static Context contexts[DEVICES];
static __thread Context *stack[16];
static __thread int depth;

// Bits 0 to 2 of the mood make uploads, kernels and downloads run at once. Bit 3 lets chance decide each time.
// Bit 4 is for an endlessly fast link: copies move nothing.
static int eager(Context *c, Kind kind) { return c->mood & 8 ? rand_r(&c->random) % 4 == 0 : c->mood >> kind & 1; }
static int happened(Event e) { return !e.stream || e.stream->done >= e.count; }
static Event end_of(Stream *s) { return (Event){s, s->queued}; }

// Runs what `event` depends on, and nothing else.
static void reach(Context *c, Event event) {
  while (!happened(event)) {
    Stream *s = event.stream;
    Work *w = s->first;
    if (w->kind == WAIT) reach(c, w->after);
    else c->counts.pending--;
    if (w->kind == FAULT) c->fault = ILLEGAL_ADDRESS;
    if (!c->fault && w->kind == KERNEL) w->function(w->to);
    if (!c->fault && !(c->mood & 16) && (w->kind == UPLOAD || w->kind == DOWNLOAD)) memcpy(w->to, w->from, w->bytes);
    s->first = w->next;
    s->done++;
    free(w);
  }
}

static void run_eager_work(Context *c) {
  for (int moved = 1; moved--;)
    for (Stream *s = &c->legacy; s; s = s->next)
      for (Work *w; (w = s->first) && (w->kind == WAIT ? happened(w->after) : eager(c, w->kind == FAULT ? KERNEL : w->kind)); moved = 1)
        reach(c, (Event){s, s->done + 1});
}

static Stream *stream_of(Context *c, Stream *s) { return (uintptr_t)s <= 1 ? &c->legacy : s; }

static void queue(Context *c, Stream *s, Work work) {
  s = stream_of(c, s);
  Work *w = memcpy(malloc(sizeof work), &work, sizeof work);
  if (s->first) s->last->next = w;
  else s->first = w;
  s->last = w;
  s->queued++;
  c->counts.pending += work.kind != WAIT;
}

// Declares `c`, the current context, and locks it until the function returns.
static void leave(Context **c) { run_eager_work(*c); pthread_mutex_unlock(&(*c)->lock); }
#define ENTER if (!stack[depth]) return INVALID_CONTEXT; Context *c __attribute__((cleanup(leave))) = stack[depth]; pthread_mutex_lock(&c->lock)
// The same, for a call that can fail.
#define ENTER_OR_FAIL ENTER; if (c->fault) return c->fault; if (++c->counts.calls == c->failing_call) return UNKNOWN

static Block *block_at(Context *c, const void *address, size_t bytes) {
  const char *p = address;
  Block *b = c->blocks;
  while (b && !(b->start <= p && p + bytes <= b->start + b->bytes)) b = b->next;
  return b;
}

static void count_block(Counts *n, Block *b, int sign) {
  n->objects += sign;
  if (b->memory == DEVICE) n->device_bytes += sign * ((b->bytes + GRANULE - 1) / GRANULE * GRANULE);
  else n->pinned_bytes += sign * b->bytes;
  if (b->memory == REGISTERED) n->registered_bytes += sign * b->bytes;
  if (n->device_bytes > n->peak_device_bytes) n->peak_device_bytes = n->device_bytes;
  if (n->pinned_bytes > n->peak_pinned_bytes) n->peak_pinned_bytes = n->pinned_bytes;
}

static int add_block(void **address, size_t bytes, Memory memory) {
  ENTER_OR_FAIL;
  if (!bytes) return INVALID_VALUE;
  if (memory == DEVICE && c->counts.device_bytes + bytes > c->capacity) return OUT_OF_MEMORY;
  if (memory == REGISTERED && (block_at(c, *address, 1) || block_at(c, (char *)*address + bytes - 1, 1))) return ALREADY_REGISTERED;
  if (memory != REGISTERED && posix_memalign(address, 4096, bytes)) return OUT_OF_MEMORY;
  if (memory != REGISTERED) memset(*address, 0xCD, bytes);
  Block *b = malloc(sizeof *b);
  *b = (Block){*address, bytes, memory, ++c->next_id, c->blocks};
  count_block(&c->counts, c->blocks = b, 1);
  return OK;
}

static int remove_block(void *address, Memory memory) {
  ENTER;
  Block **link = &c->blocks;
  while (*link && !((*link)->start == address && (*link)->memory == memory)) link = &(*link)->next;
  Block *b = *link;
  if (!b || (c->counts.pending && !c->fault)) return c->counts.misuses++, INVALID_VALUE;
  *link = b->next;
  count_block(&c->counts, b, -1);
  if (memory != REGISTERED) free(address);
  free(b);
  return OK;
}

// The real driver takes pageable memory too, but slowly, so here it is a misuse.
static int copy(Kind kind, void *to, const void *from, size_t bytes, Stream *s) {
  ENTER_OR_FAIL;
  Block *device = block_at(c, kind == UPLOAD ? to : from, bytes), *host = block_at(c, kind == UPLOAD ? from : to, bytes);
  if (!device || device->memory != DEVICE || !host || host->memory == DEVICE) return c->counts.misuses++, INVALID_VALUE;
  *(kind == UPLOAD ? &c->counts.uploaded_bytes : &c->counts.downloaded_bytes) += bytes;
  queue(c, s, (Work){.kind = kind, .to = to, .from = from, .bytes = bytes});
  return OK;
}

int cuInit(unsigned flags) { return OK; }
int cuGetErrorString(int error, const char **text) { *text = error == ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : "refused by the stand-in"; return OK; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return ordinal >= 0 && ordinal < DEVICES ? OK : INVALID_DEVICE; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = 0; return OK; }
int cuDevicePrimaryCtxRetain(Context **context, int device) { *context = &contexts[device]; (*context)->counts.retains++; return OK; }
int cuDevicePrimaryCtxRelease_v2(int device) { contexts[device].counts.retains--; return OK; }
int cuCtxGetCurrent(Context **context) { *context = stack[depth]; return OK; }
int cuCtxSetCurrent(Context *context) { stack[depth] = context; return OK; }
int cuCtxPushCurrent_v2(Context *context) { stack[++depth] = context; return OK; }
int cuCtxPopCurrent_v2(Context **context) { *context = stack[depth--]; return OK; }

int cuCtxSynchronize(void) {
  ENTER;
  for (Stream *s = &c->legacy; s; s = s->next) reach(c, end_of(s));
  return c->fault;
}

int cuMemGetInfo_v2(size_t *available, size_t *total) { ENTER_OR_FAIL; *total = c->capacity; *available = c->capacity - c->counts.device_bytes; return OK; }
int cuMemAlloc_v2(void **address, size_t bytes) { return add_block(address, bytes, DEVICE); }
int cuMemHostAlloc(void **address, size_t bytes, unsigned flags) { return add_block(address, bytes, PINNED); }
int cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags) { return add_block(&address, bytes, REGISTERED); }
int cuMemFree_v2(void *address) { return remove_block(address, DEVICE); }
int cuMemFreeHost(void *address) { return remove_block(address, PINNED); }
int cuMemHostUnregister(void *address) { return remove_block(address, REGISTERED); }

int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, void *address) {
  enum { MEMORY_TYPE = 2, BUFFER_ID = 7 };
  ENTER_OR_FAIL;
  Block *b = block_at(c, address, 1);
  for (unsigned i = 0; i < count; i++) {
    if (attributes[i] == BUFFER_ID) *(uint64_t *)values[i] = b ? b->id : 0;
    else *(unsigned *)values[i] = attributes[i] != MEMORY_TYPE || !b ? 0 : b->memory == DEVICE ? 2 : 1;
  }
  return OK;
}

int cuStreamCreate(Stream **stream, unsigned flags) {
  ENTER_OR_FAIL;
  *stream = calloc(1, sizeof **stream);
  (*stream)->next = c->legacy.next;
  c->legacy.next = *stream;
  c->counts.objects++;
  return OK;
}

int cuStreamDestroy_v2(Stream *s) { ENTER; c->counts.objects--; return OK; }
int cuStreamSynchronize(Stream *s) { ENTER; reach(c, end_of(stream_of(c, s))); return c->fault; }
int cuStreamWaitEvent(Stream *s, Event *e, unsigned flags) { ENTER_OR_FAIL; queue(c, s, (Work){.kind = WAIT, .after = *e}); return OK; }
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, Stream *s) { return copy(UPLOAD, to, from, bytes, s); }
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, Stream *s) { return copy(DOWNLOAD, to, from, bytes, s); }
int cuLaunchHostFunc(Stream *s, void (*function)(void *), void *data) { ENTER_OR_FAIL; queue(c, s, (Work){.kind = KERNEL, .function = function, .to = data}); return OK; }
int cuEventCreate(Event **e, unsigned flags) { ENTER_OR_FAIL; *e = calloc(1, sizeof **e); c->counts.objects++; return OK; }
int cuEventRecord(Event *e, Stream *s) { ENTER_OR_FAIL; *e = end_of(stream_of(c, s)); return OK; }
int cuEventSynchronize(Event *e) { ENTER_OR_FAIL; reach(c, *e); return c->fault; }
int cuEventDestroy_v2(Event *e) { ENTER; free(e); c->counts.objects--; return OK; }

void lazy_install(int device, unsigned mood, uint64_t capacity) {
  contexts[device] = (Context){.lock = PTHREAD_MUTEX_INITIALIZER, .mood = mood, .random = mood, .capacity = capacity};
}

void lazy_counts(int device, Counts *counts) {
  pthread_mutex_lock(&contexts[device].lock);
  *counts = contexts[device].counts;
  pthread_mutex_unlock(&contexts[device].lock);
}

// Makes one call fail: the `nth` from now that can.
void lazy_fail_call(int device, uint64_t nth) { contexts[device].failing_call = contexts[device].counts.calls + nth; }

// Launches a kernel that faults, after which the context is lost.
int lazy_launch_fault(Stream *s) { ENTER_OR_FAIL; queue(c, s, (Work){.kind = FAULT}); return OK; }
