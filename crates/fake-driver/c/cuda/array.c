// Arrays and mipmaps: device memory with no address that the program sees.
#include "driver.h"

struct array {
    struct context *context;
    struct mapping *region;
    LIST_ENTRY(array) link;
};

static LIST_HEAD(, array) arrays;

static uint64_t channel_bytes(int format) {
    switch (format) {
    case 0x01: // 8-bit integers
    case 0x08: return 1;
    case 0x02: // 16-bit integers and half
    case 0x09:
    case 0x10: return 2;
    case 0x03: // 32-bit integers and float
    case 0x0a:
    case 0x20: return 4;
    default: return 0;
    }
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels) {
    ENTER_CONTEXT;
    REQUIRE(array && shape && shape->Width && levels < 32);
    TRY(capture_check_unsafe());
    uint64_t elements = 0;
    for (unsigned level = 0; level < levels; level++)
        elements += larger(shape->Width >> level, 1) * larger(shape->Height >> level, 1) *
                    larger(shape->Depth >> level, 1);
    uint64_t bytes = elements * shape->NumChannels * channel_bytes(shape->Format);
    REQUIRE(bytes);
    struct mapping *region;
    TRY(region_create(context->device, bytes, TRANSIENT, &region));
    *array = NEW(struct array, .context = context, .region = region);
    LIST_INSERT_HEAD(&arrays, *array, link);
    return CUDA_SUCCESS;
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    return cuMipmappedArrayCreate(array, shape, 1);
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape) {
    REQUIRE(shape);
    CUDA_ARRAY3D_DESCRIPTOR flat = {shape->Width, shape->Height, 0, shape->Format, shape->NumChannels, 0};
    return cuArray3DCreate_v2(array, &flat);
}

static void destroy(struct array *array) {
    LIST_REMOVE(array, link);
    region_destroy(array->region);
    free(array);
}

CUresult cuArrayDestroy(CUarray handle) {
    ENTER;
    struct array *array;
    LIST_FOREACH(array, &arrays, link) {
        if (array != handle) continue;
        destroy(array);
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) { return cuArrayDestroy(array); }

void arrays_end_context(struct context *context) {
    for (struct array *array = LIST_FIRST(&arrays), *next; array; array = next) {
        next = LIST_NEXT(array, link);
        if (array->context == context) destroy(array);
    }
}
