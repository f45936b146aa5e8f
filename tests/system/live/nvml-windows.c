// A stand-in nvml.dll: eight idle GTX 1080 Ti cards, under the driver model that FAKE_DRIVER_MODEL gives.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define API __declspec(dllexport) int

API nvmlInit_v2(void) { return 0; }
API nvmlShutdown(void) { return 0; }
API nvmlSystemGetDriverVersion(char *version, unsigned size) { return strcpy_s(version, size, "581.29"); }
API nvmlDeviceGetName(void *device, char *name, unsigned size) {
    return strcpy_s(name, size, "NVIDIA GeForce GTX 1080 Ti");
}

API nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 8;
    return 0;
}

API nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *device) {
    *device = index + 1;
    return 0;
}

API nvmlDeviceGetMemoryInfo(void *device, uint64_t total_free_used[3]) {
    total_free_used[0] = total_free_used[1] = 11ull << 30;
    total_free_used[2] = 0;
    return 0;
}

API nvmlDeviceGetDriverModel_v2(void *device, int *current, int *pending) {
    const char *model = getenv("FAKE_DRIVER_MODEL");
    *current = *pending = model ? atoi(model) : 0;
    return 0;
}
