// Virtual memory management. A handle is a block's address; a block lives until its last handle and mapping go.
#include <fcntl.h>

#include "driver.h"

static void *reservations, *handles;

static bool whole_granules(uint64_t bytes) { return bytes && bytes % GRANULE == 0; }

static bool reserved(uint64_t address, uint64_t bytes) {
    if (!whole_granules(address) || !whole_granules(bytes)) return false;
    for (uint64_t at = address; at < address + bytes;) {
        const struct range *range = tree_find(&reservations, at, 1);
        if (!range) return false;
        at = range->start + range->size;
    }
    return true;
}

bool vmm_reserved(uint64_t address) { return tree_find(&reservations, address, 1); }

// True if the range is made of whole mappings, with no gap.
static bool mapped(uint64_t address, uint64_t bytes) {
    if (!reserved(address, bytes)) return false;
    uint64_t at = address;
    for (const struct mapping *mapping; at < address + bytes; at += mapping->range.size)
        if (!(mapping = mapping_find(at, 1)) || mapping->range.start != at) return false;
    return at == address + bytes;
}

// Takes over one reference to the block.
static CUmemGenericAllocationHandle open_handle(struct block *block) {
    if (block->handles++ == 0) tree_insert(&handles, &block->identity);
    return block->identity.start;
}

static struct block *block_of(CUmemGenericAllocationHandle handle) { return tree_find(&handles, handle, 1); }

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties, UNUSED int option) {
    ENTER;
    REQUIRE(bytes && properties);
    int place;
    TRY(location_resolve(properties->location, &place));
    *bytes = GRANULE;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint, uint64_t flags) {
    ENTER;
    TRY(interference_fail(FAIL_ADDRESS_RESERVE));
    REQUIRE(address && whole_granules(bytes) && !(alignment & (alignment - 1)) && hint % GRANULE == 0 && !flags);
    uint64_t start =
        alignment <= GRANULE ? addresses_take_near(hint, bytes) : addresses_take(bytes, alignment, TRANSIENT);
    if (!start) return CUDA_ERROR_OUT_OF_MEMORY;
    tree_insert(&reservations, NEW(struct range, start, bytes));
    *address = start;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    ENTER;
    struct range *range = tree_find(&reservations, address, 1);
    REQUIRE(range && range->start == address && range->size == bytes && !mapping_find(address, bytes));
    tree_remove(&reservations, range);
    free(range);
    addresses_give(address, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties,
                     uint64_t flags) {
    ENTER;
    TRY(interference_fail(FAIL_CREATE));
    REQUIRE(handle && whole_granules(bytes) && !flags);
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    int place;
    TRY(location_resolve(properties->location, &place));
    bool exportable = properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    REQUIRE(place != HOST || !exportable || settings.host_export);
    struct block *block;
    TRY(block_create(place, bytes, &block));
    if (place == HOST) audit_host_block(bytes);
    block->handle_types = properties->requestedHandleTypes;
    block->location = properties->location;
    *handle = open_handle(block);
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER;
    struct block *block = block_of(handle);
    REQUIRE(block);
    if (--block->handles == 0) tree_remove(&handles, &block->identity);
    block_release(block);
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    ENTER;
    const struct mapping *mapping = mapping_find((uintptr_t)address, 1);
    REQUIRE(handle && mapping && reserved(mapping->range.start, mapping->range.size));
    mapping->block->references++;
    *handle = open_handle(mapping->block);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties, CUmemGenericAllocationHandle handle) {
    ENTER;
    const struct block *block = block_of(handle);
    REQUIRE(properties && block);
    *properties = (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = block->handle_types,
        .location = block->place == HOST ? (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = 0}
                                         : (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, .id = block->place},
    };
    if (block->location.type == CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN) properties->location = block->location;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  uint64_t flags) {
    ENTER;
    TRY(interference_fail(FAIL_MAP));
    struct block *block = block_of(handle);
    REQUIRE(block && !flags && reserved(address, bytes) && !mapping_find(address, bytes));
    if (offset || bytes != block->size) return CUDA_ERROR_NOT_SUPPORTED;
    if (block->spoiled) return CUDA_ERROR_UNKNOWN;
    block->references++;
    block->bare_mappings++;
    mapping_add(address, bytes, block, 0)->bare = true;
    return CUDA_SUCCESS;
}

static void end_bareness(struct mapping *mapping) {
    if (mapping->bare) mapping->block->bare_mappings--;
    mapping->bare = false;
}

// Driver 580 can fail all further mapping of a block that is unmapped while another mapping of it has no access yet.
// Just when it does is not known, so here it always does.
static CUresult unmap(CUdeviceptr address, size_t bytes) {
    ENTER;
    REQUIRE(mapped(address, bytes));
    for (struct mapping *mapping; (mapping = mapping_find(address, bytes));) {
        if (mapping->block && !mapping->bare && mapping->block->bare_mappings) mapping->block->spoiled = true;
        end_bareness(mapping);
        mapping_remove(mapping);
    }
    schedule_after_unmap();
    return CUDA_SUCCESS;
}

// As in the real driver, this neither waits for queued work nor protects it.
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
    TRY(unmap(address, bytes));
    interference_call_back(AFTER_UNMAP);
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count) {
    ENTER;
    TRY(interference_fail(FAIL_SET_ACCESS));
    REQUIRE(mapped(address, bytes));
    for (uint64_t at = address; at < address + bytes;) {
        struct mapping *mapping = mapping_find(at, 1);
        if (mapping->block && mapping->block->spoiled) return CUDA_ERROR_UNKNOWN;
        TRY(access_apply(&mapping->allowed, access, count));
        end_bareness(mapping);
        at += mapping->range.size;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *fd, CUmemGenericAllocationHandle handle, int type, uint64_t flags) {
    ENTER;
    struct block *block = block_of(handle);
    REQUIRE(fd && block && !flags && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && block->handle_types & type);
    TRY(block_export(block));
    *(int *)fd = fcntl(block->shared_fd, F_DUPFD, 0);
    return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *fd, int type) {
    ENTER;
    REQUIRE(handle && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    struct block *block;
    TRY(block_import((intptr_t)fd, &block));
    *handle = open_handle(block);
    return CUDA_SUCCESS;
}
