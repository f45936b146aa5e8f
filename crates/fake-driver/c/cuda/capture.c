// Stream capture, and the calls that it forbids.
#include "driver.h"

static unsigned capture_count;
static __thread int thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

#define FOR_CAPTURING(each) \
    for (struct stream *each = capture_count ? LIST_FIRST(&streams) : NULL; each; each = LIST_NEXT(each, link)) \
        if (each->capture)

static CUresult ruin(struct capture *capture, CUresult error) {
    capture->invalidated = true;
    return error;
}

struct capture *capture_of(const struct graph *graph) {
    FOR_CAPTURING(stream) {
        if (stream->capture->graph == graph) return stream->capture;
    }
    return NULL;
}

static bool binds_this_thread(const struct capture *capture) {
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    if (capture->thread == pthread_self()) return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe(void) {
    FOR_CAPTURING(stream) {
        if (binds_this_thread(stream->capture)) return ruin(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

CUresult capture_check_context(struct context *context) {
    FOR_CAPTURING(stream) {
        if (stream->context == context) return ruin(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

// The legacy stream may not be used while a stream that it waits for is being captured.
static struct capture *implied_capture(const struct stream *used) {
    if (used != used->context->legacy_stream) return NULL;
    FOR_CAPTURING(stream) {
        if (stream->context == used->context && stream->blocking) return stream->capture;
    }
    return NULL;
}

CUresult capture_check_stream(struct stream *stream) {
    struct capture *implied = implied_capture(stream);
    if (implied) return ruin(implied, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return stream->capture && stream->capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult capture_check_wait(struct stream *stream) {
    TRY(capture_check_stream(stream));
    return stream->capture ? ruin(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) : capture_check_unsafe();
}

CUresult cuStreamBeginCapture_v2(CUstream handle, int mode) {
    ENTER_STREAM(handle);
    if (stream == stream->context->legacy_stream) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = NEW(struct capture, graph_create(), stream, mode, false, pthread_self());
    capture_count++;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
    ENTER_STREAM(handle);
    struct capture *capture = stream->capture;
    if (!capture || capture->origin != stream) return CUDA_ERROR_ILLEGAL_STATE;
    FOR_CAPTURING(member) {
        if (member->capture == capture) member->capture = NULL;
    }
    capture_count--;
    *graph = capture->invalidated ? NULL : capture->graph;
    if (capture->invalidated) cuGraphDestroy(capture->graph);
    free(capture);
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream handle, int *status) {
    ENTER_STREAM(handle);
    if (implied_capture(stream)) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = !stream->capture               ? CU_STREAM_CAPTURE_STATUS_NONE
              : stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                             : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(int *mode) {
    ENTER;
    REQUIRE(mode && *mode >= 0 && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    int previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
