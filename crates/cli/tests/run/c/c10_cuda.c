// Stands for PyTorch's caching allocator: it carves tensors from cached blocks, and when the driver refuses a block
// it frees the empty ones and asks once more.
typedef struct { signed char type, index; } Device;
void _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(CUdeviceptr, long, size_t, size_t, Device);
void _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE(long, size_t, size_t, Device);

static struct block { CUdeviceptr start; size_t bytes, used, tensors; } blocks[256];
static size_t live, cache;
static const Device gpu = {1, 0};

static struct block *new_block(size_t bytes) {
    struct block *block = blocks;
    while (block->bytes) block++;
    if (cuMemAlloc_v2(&block->start, bytes) != CUDA_SUCCESS) return NULL;
    cache += block->bytes = bytes;
    return block;
}

static void empty_cache(void) {
    for (struct block *block = blocks; block < blocks + 256; block++)
        if (block->bytes && !block->tensors) {
            CHECK(cuMemFree_v2(block->start));
            cache -= block->bytes;
            block->bytes = 0;
        }
}

CUdeviceptr tensor_new(size_t bytes) {
    struct block *block = NULL;
    for (int i = 255; i >= 0; i--)
        if (blocks[i].bytes - blocks[i].used >= bytes) block = &blocks[i];
    if (!block && !(block = new_block(bytes))) empty_cache();
    if (!block && !(block = new_block(bytes))) {
        _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE(bytes, live, cache, gpu);
        return 0;
    }
    CUdeviceptr at = block->start + block->used;
    block->used += bytes;
    block->tensors++;
    _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(at, bytes, live += bytes, cache, gpu);
    return at;
}

void tensor_free(CUdeviceptr at, size_t bytes) {
    for (struct block *block = blocks; block < blocks + 256; block++)
        if (at - block->start < block->bytes && --block->tensors == 0) block->used = 0;
    _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(at, -(long)bytes, live -= bytes, cache, gpu);
}
