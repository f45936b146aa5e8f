// Streams. Work is done the moment it is submitted, unless a test holds the stream or one that it depends on.
#include <stdio.h>
#include <time.h>

#include "driver.h"

// A wait this long means that a test deadlocked on a stream that it holds.
#define PATIENCE_SECONDS 60
// Measured: 64 streams take 17 granules.
#define GRANULES_FOR(streams) ((streams) * 17 / 64)

struct stream_list streams;
static void *handles;
static unsigned held_count;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

static struct stream *new_stream(struct context *context, bool blocking) {
    struct stream *stream = NEW(struct stream, .context = context, .blocking = blocking);
    stream->identity = (struct range){(uintptr_t)stream, 1};
    LIST_INSERT_HEAD(&streams, stream, link);
    return stream;
}

static struct stream *own_stream(struct context *context) {
    struct stream *stream;
    LIST_FOREACH(stream, &streams, link) {
        if (stream->context == context && stream->thread == pthread_self()) return stream;
    }
    stream = new_stream(context, true);
    stream->thread = pthread_self();
    return stream;
}

CUresult stream_resolve(CUstream handle, struct stream **stream) {
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD)
        return (*stream = tree_find(&handles, (uintptr_t)handle, 1)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    struct context *context;
    TRY(context_current(&context));
    if (!context->legacy_stream) context->legacy_stream = new_stream(context, true);
    *stream = handle == CU_STREAM_PER_THREAD ? own_stream(context) : context->legacy_stream;
    return CUDA_SUCCESS;
}

// The legacy stream and the blocking streams of its context wait for each other.
static bool stalled(const struct stream *stream) {
    if (stream->held) return true;
    if (!held_count || !stream->blocking) return false;
    const struct stream *legacy = stream->context->legacy_stream, *other;
    if (stream != legacy) return legacy && legacy->held;
    LIST_FOREACH(other, &streams, link) {
        if (other->context == stream->context && other->blocking && other->held) return true;
    }
    return false;
}

static bool stream_idle(void *subject) {
    const struct stream *stream = subject;
    return !stream->first && !stalled(stream);
}

static bool context_idle(void *context) {
    struct stream *stream;
    LIST_FOREACH(stream, &streams, link) {
        if (stream->context == context && !stream_idle(stream)) return false;
    }
    return true;
}

static void forget_if_done(struct stream *stream) {
    if (!stream->destroyed || stream->held || stream->first) return;
    LIST_REMOVE(stream, link);
    free(stream);
}

static void run_queues(void) {
    for (bool moved = true; moved;) {
        moved = false;
        for (struct stream *stream = LIST_FIRST(&streams), *next; stream; stream = next) {
            next = LIST_NEXT(stream, link);
            for (struct work *work; (work = stream->first) && !stalled(stream) && work->run(work); moved = true) {
                stream->first = work->next;
                free(work);
            }
            forget_if_done(stream);
        }
    }
    pthread_cond_broadcast(&progress);
}

CUresult stream_submit(struct stream *stream, struct work work) {
    TRY(capture_check_stream(stream));
    if (stream->capture) {
        graph_add_work(stream->capture->graph, work);
    } else if (!stream_idle(stream) || !work.run(&work)) {
        struct work *queued = work_copy(work);
        *(stream->first ? &stream->last->next : &stream->first) = queued;
        stream->last = queued;
    }
    return CUDA_SUCCESS;
}

CUresult wait_until(bool (*done)(void *subject), void *subject) {
    if (done(subject)) return CUDA_SUCCESS;
    struct timespec deadline = {time(NULL) + PATIENCE_SECONDS, 0};
    while (!done(subject)) {
        if (pthread_cond_timedwait(&progress, &driver_lock, &deadline) == 0) continue;
        fputs("fake driver: gave up waiting for a held stream\n", stderr);
        return CUDA_ERROR_LAUNCH_TIMEOUT;
    }
    return CUDA_SUCCESS;
}

CUresult stream_wait(struct stream *stream) { return wait_until(stream_idle, stream); }
CUresult context_wait(struct context *context) { return wait_until(context_idle, context); }

static void set_held(struct stream *stream, bool held) {
    held_count += held - stream->held;
    stream->held = held;
}

void streams_end_context(struct context *context) {
    struct stream *stream;
    LIST_FOREACH(stream, &streams, link) {
        if (stream->context != context) continue;
        set_held(stream, false);
        tree_remove(&handles, &stream->identity);
        stream->destroyed = true;
    }
    context->legacy_stream = NULL;
    run_queues();
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER_CONTEXT;
    REQUIRE(stream);
    unsigned count = ++context->streams_alive;
    if (GRANULES_FOR(count) > context->stream_granules) {
        CUresult result = regions_grow(&context->own, context->device, GRANULE, LOW);
        if (result) {
            context->streams_alive--;
            return result;
        }
        context->stream_granules++;
    }
    *stream = new_stream(context, !(flags & CU_STREAM_NON_BLOCKING));
    tree_insert(&handles, &(*stream)->identity);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, UNUSED int priority) {
    return cuStreamCreate(stream, flags);
}

// A held stream keeps its handle, so that the test can still release it.
CUresult cuStreamDestroy_v2(CUstream handle) {
    ENTER_STREAM(handle);
    if (stream != handle || stream->destroyed) return CUDA_ERROR_INVALID_HANDLE;
    if (!stream->held) tree_remove(&handles, &stream->identity);
    stream->context->streams_alive--;
    stream->destroyed = true;
    forget_if_done(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context) {
    ENTER_STREAM(handle);
    *context = stream->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
    ENTER_STREAM(handle);
    TRY(capture_check_wait(stream));
    return stream_idle(stream) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream handle) {
    ENTER_STREAM(handle);
    TRY(capture_check_wait(stream));
    TRY(stream_wait(stream));
    pools_release_idle();
    return CUDA_SUCCESS;
}

CUresult fakeStreamHold(CUstream handle) {
    ENTER_STREAM(handle);
    set_held(stream, true);
    return CUDA_SUCCESS;
}

CUresult fakeStreamRelease(CUstream handle) {
    ENTER_STREAM(handle);
    set_held(stream, false);
    if (stream->destroyed) tree_remove(&handles, &stream->identity);
    run_queues();
    return CUDA_SUCCESS;
}
