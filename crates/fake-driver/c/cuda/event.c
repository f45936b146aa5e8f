// Events. Each record has a number, and the event has happened once a stream has reached the latest.
#include "driver.h"

struct event {
    uint64_t recorded, reached;
    unsigned references;       // the handle, and queued work
    struct graph *captured_in; // only compared, since the graph may be gone
};

static bool release(struct event *event) {
    if (--event->references == 0) free(event);
    return true;
}

static bool reach(struct work *work) {
    struct event *event = work->subject;
    event->reached = larger(event->reached, work->value);
    return release(event);
}

static bool pass(struct work *work) {
    struct event *event = work->subject;
    return event->reached >= work->value && release(event);
}

static bool happened(void *subject) {
    const struct event *event = subject;
    return event->reached == event->recorded;
}

static CUresult submit(struct stream *stream, struct event *event, bool (*run)(struct work *)) {
    event->references++;
    return stream_submit(stream, (struct work){.run = run, .subject = event, .value = event->recorded});
}

static CUresult check_wait(const struct event *event) {
    if (!event) return CUDA_ERROR_INVALID_HANDLE;
    return capture_of(event->captured_in) ? CUDA_ERROR_CAPTURED_EVENT : capture_check_unsafe();
}

CUresult cuEventCreate(CUevent *event, UNUSED unsigned flags) {
    ENTER_CONTEXT;
    *event = NEW(struct event, .references = 1);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
    ENTER_STREAM(handle);
    if (!event) return CUDA_ERROR_INVALID_HANDLE;
    TRY(capture_check_stream(stream));
    event->captured_in = stream->capture ? stream->capture->graph : NULL;
    if (stream->capture) return CUDA_SUCCESS;
    event->recorded++;
    return submit(stream, event, reach);
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, UNUSED unsigned flags) {
    ENTER_STREAM(handle);
    if (!event) return CUDA_ERROR_INVALID_HANDLE;
    TRY(capture_check_stream(stream));
    // Waiting for a captured event draws the stream into that capture.
    if (!stream->capture) stream->capture = capture_of(event->captured_in);
    return stream->capture ? CUDA_SUCCESS : submit(stream, event, pass);
}

CUresult cuEventQuery(CUevent event) {
    ENTER;
    TRY(check_wait(event));
    return happened(event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER;
    TRY(check_wait(event));
    TRY(wait_until(happened, event));
    pools_release_idle();
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    ENTER;
    if (!event) return CUDA_ERROR_INVALID_HANDLE;
    release(event);
    return CUDA_SUCCESS;
}
