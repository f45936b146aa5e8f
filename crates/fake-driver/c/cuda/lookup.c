// cuGetProcAddress.
#include "driver.h"

static const struct entry {
    const char *name;
    int version;
    bool per_thread;
    void *function;
} entries[] = {
#define CALL(name, suffix, version, parameters) {#name, version, false, name##suffix},
#define PER_THREAD(name, suffix, version, parameters) {#name, version, true, name##suffix},
#include "../include/fake_cuda_calls.h"
};

// Of the entries that suit, the last is the best: the list has older versions first, and a twin after its original.
CUresult cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
    REQUIRE(name && function && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    bool known = false, per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    *function = NULL;
    for (const struct entry *entry = entries; entry < entries + sizeof entries / sizeof *entries; entry++) {
        if (strcmp(entry->name, name) != 0) continue;
        known = true;
        if (entry->version <= version && (per_thread || !entry->per_thread)) *function = entry->function;
    }
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS
                  : known   ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                            : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
    TRY(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
