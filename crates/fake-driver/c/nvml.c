// The stand-in libnvidia-ml.so.1: a view of the machine's state.
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "state.h"

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
    ARGUMENT_VERSION_MISMATCH = 25,
};

#define NO_INSTANCE 0xffffffffu

struct memory {
    uint64_t total, free, used;
};

struct memory_v2 {
    unsigned version;
    uint64_t total, reserved, free, used;
};

struct utilization {
    unsigned gpu, memory;
};

struct process {
    unsigned pid;
    uint64_t bytes;
    unsigned gpu_instance, compute_instance;
};

struct device {
    int gpu;
};

static struct device devices[MAX_GPUS];
static atomic_int users;

static int check(const void *argument) { return !users ? UNINITIALIZED : argument ? SUCCESS : INVALID_ARGUMENT; }

#define REQUIRE(argument) \
    do { \
        int status = check(argument); \
        if (status) return status; \
    } while (0)

static int copy_setting(int gpu, const char *key, char *out, unsigned size) {
    REQUIRE(out);
    char text[256] = "";
    state_text(gpu, key, text, sizeof text);
    if (strlen(text) >= size) return INSUFFICIENT_SIZE;
    strcpy(out, text);
    return SUCCESS;
}

int nvmlInit_v2(void) {
    if (!state_number(MACHINE, "cuda_version", 0)) return DRIVER_NOT_LOADED;
    int failure = state_number(MACHINE, "nvml_init_error", SUCCESS);
    if (!failure) users++;
    return failure;
}

int nvmlInitWithFlags(unsigned flags) {
    (void)flags;
    return nvmlInit_v2();
}

int nvmlShutdown(void) {
    if (!users) return UNINITIALIZED;
    users--;
    return SUCCESS;
}

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
    return copy_setting(MACHINE, "driver_version", version, size);
}

int nvmlSystemGetCudaDriverVersion(int *version) {
    REQUIRE(version);
    *version = state_number(MACHINE, "cuda_version", 0);
    return SUCCESS;
}

int nvmlSystemGetCudaDriverVersion_v2(int *version) { return nvmlSystemGetCudaDriverVersion(version); }

int nvmlDeviceGetCount_v2(unsigned *count) {
    REQUIRE(count);
    *count = state_gpu_count();
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **device) {
    REQUIRE(device);
    if (index >= (unsigned)state_gpu_count()) return INVALID_ARGUMENT;
    devices[index].gpu = index;
    *device = &devices[index];
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, struct device **device) {
    REQUIRE(uuid);
    char text[96];
    for (int gpu = 0; state_text(gpu, "uuid", text, sizeof text); gpu++)
        if (strcmp(text, uuid) == 0) return nvmlDeviceGetHandleByIndex_v2(gpu, device);
    return NOT_FOUND;
}

int nvmlDeviceGetIndex(struct device *device, unsigned *index) {
    REQUIRE(device);
    *index = device->gpu;
    return SUCCESS;
}

int nvmlDeviceGetName(struct device *device, char *name, unsigned size) {
    REQUIRE(device);
    return copy_setting(device->gpu, "name", name, size);
}

int nvmlDeviceGetUUID(struct device *device, char *uuid, unsigned size) {
    REQUIRE(device);
    return copy_setting(device->gpu, "uuid", uuid, size);
}

static struct memory_v2 read_memory(int gpu) {
    struct memory_v2 memory = {.version = sizeof memory | 2 << 24};
    memory.total = state_number(gpu, "total", 0);
    memory.reserved = state_number(gpu, "reserved", 0);
    memory.used = state_used(gpu);
    memory.free = memory.total > memory.reserved + memory.used ? memory.total - memory.reserved - memory.used : 0;
    return memory;
}

int nvmlDeviceGetMemoryInfo_v2(struct device *device, struct memory_v2 *out) {
    REQUIRE(device);
    struct memory_v2 memory = read_memory(device->gpu);
    if (out->version != memory.version) return ARGUMENT_VERSION_MISMATCH;
    *out = memory;
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(struct device *device, struct memory *out) {
    REQUIRE(device);
    struct memory_v2 memory = read_memory(device->gpu);
    *out = (struct memory){memory.total, memory.free, memory.used + memory.reserved};
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(struct device *device, struct utilization *out) {
    REQUIRE(device);
    out->gpu = state_number(device->gpu, "busy_percent", 0);
    out->memory = state_number(device->gpu, "memory_busy_percent", 0);
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(struct device *device, unsigned *count, struct process *out) {
    REQUIRE(device);
    enum { MAX_HOLDERS = 1024 };
    struct holder holders[MAX_HOLDERS];
    size_t room = *count, found = state_holders(device->gpu, holders, MAX_HOLDERS);
    *count = found < MAX_HOLDERS ? found : MAX_HOLDERS;
    if (*count > room) return INSUFFICIENT_SIZE;
    unsigned pid_offset = state_number(MACHINE, "nvml_pid_offset", 0);
    for (unsigned i = 0; i < *count; i++)
        out[i] = (struct process){holders[i].pid + pid_offset, holders[i].bytes, NO_INSTANCE, NO_INSTANCE};
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v2(struct device *device, unsigned *count, struct process *out) {
    return nvmlDeviceGetComputeRunningProcesses_v3(device, count, out);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(struct device *device, unsigned *count, struct process *out) {
    (void)out;
    REQUIRE(device);
    *count = 0;
    return SUCCESS;
}
