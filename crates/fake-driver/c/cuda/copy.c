// Copies and fills. They are strict about addresses, so that a bad mapping or a collision fails a test.
#include <sys/uio.h>
#include <unistd.h>

#include "driver.h"

// Stream work that finds its memory gone cannot return an error, so later copies do.
static bool faulted;

static bool host_can_read(uint64_t address) {
    char byte;
    return process_vm_readv(getpid(), &(struct iovec){&byte, 1}, 1, &(struct iovec){(void *)address, 1}, 1, 0) == 1;
}

static uint64_t end_of(const struct mapping *mapping) { return mapping->range.start + mapping->range.size; }

static CUresult check_device(int device, uint64_t address, uint64_t size) {
    if (addresses_collided || faulted) return CUDA_ERROR_ILLEGAL_ADDRESS;
    REQUIRE(size <= MAX_REQUEST);
    for (uint64_t at = address, end = address + size; at < end;) {
        const struct mapping *mapping = mapping_find(at, 1);
        REQUIRE(mapping && mapping->allowed >> device & 1);
        uint64_t stop = smaller(end, end_of(mapping));
        if (mapping->block && (host_can_read(at) || host_can_read(stop - 1))) return CUDA_ERROR_ILLEGAL_ADDRESS;
        at = stop;
    }
    return CUDA_SUCCESS;
}

// The driver takes any address inside its reservations for its own, as when a brk heap has grown into one.
static CUresult check_host(const void *pointer, uint64_t size) {
    const struct mapping *mapping = mapping_find((uintptr_t)pointer, 1);
    REQUIRE(pointer && (mapping ? !mapping->block : !addresses_reserved((uintptr_t)pointer, size)));
    return CUDA_SUCCESS;
}

// `subject` is the host's buffer, or null to fill with `value`.
static bool transfer(const struct work *work, bool to_device) {
    for (uint64_t done = 0, part; done < work->size; done += part) {
        uint64_t at = work->address + done;
        const struct mapping *mapping = mapping_find(at, 1);
        if (!mapping) return faulted = true;
        part = smaller(work->size - done, end_of(mapping) - at);
        char *host = work->subject ? (char *)work->subject + done : NULL;
        uint64_t offset = at - mapping->range.start;
        if (mapping->block && to_device) block_write(mapping->block, offset, host, work->value, part);
        else if (mapping->block) block_read(mapping->block, offset, host, part);
        else if (!to_device) memmove(host, (void *)at, part);
        else if (host) memmove((void *)at, host, part);
        else memset((void *)at, work->value, part);
    }
    return true;
}

static bool write_device(struct work *work) { return transfer(work, true); }
static bool read_device(struct work *work) { return transfer(work, false); }

static CUresult submit(CUstream handle, struct work work) {
    ENTER_STREAM(handle);
    if (!work.size) return CUDA_SUCCESS;
    if (work.subject) TRY(check_host(work.subject, work.size));
    // What a graph allocates has no memory behind it until the launch.
    if (!stream->capture) TRY(check_device(stream->context->device, work.address, work.size));
    return stream_submit(stream, work);
}

static CUresult finish(CUresult submitted) {
    TRY(submitted);
    ENTER_STREAM(CU_STREAM_LEGACY);
    TRY(capture_check_unsafe());
    return stream_wait(stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    REQUIRE(from);
    return submit(stream, (struct work){.run = write_device, .subject = (void *)from, .address = to, .size = bytes});
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    REQUIRE(to);
    return submit(stream, (struct work){.run = read_device, .subject = to, .address = from, .size = bytes});
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    return submit(stream, (struct work){.run = write_device, .address = to, .size = bytes, .value = value});
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
    return finish(cuMemcpyHtoDAsync_v2(to, from, bytes, NULL));
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
    return finish(cuMemcpyDtoHAsync_v2(to, from, bytes, NULL));
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t bytes) {
    return finish(cuMemsetD8Async(to, value, bytes, NULL));
}
