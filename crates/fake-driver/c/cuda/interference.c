// What a test has asked to happen in a named call: a failure, or a callback.
#include "driver.h"

static struct failure {
    const char *name;
    uint64_t to_spare, to_fail; // calls, in that order
    CUresult status;
} failures[FAILING_CALLS] = {
    [FAIL_ADDRESS_RESERVE] = {.name = "cuMemAddressReserve"},
    [FAIL_CREATE] = {.name = "cuMemCreate"},
    [FAIL_MAP] = {.name = "cuMemMap"},
    [FAIL_SET_ACCESS] = {.name = "cuMemSetAccess"},
    [FAIL_MEMCPY_ASYNC] = {.name = "cuMemcpyAsync"},
};

static struct callback {
    const char *name;
    void (*_Atomic function)(void); // read without the lock
} callbacks[CALLBACK_POINTS] = {
    [BEFORE_LAUNCH] = {.name = "cuLaunchKernel"},
    [BEFORE_ATTRIBUTE] = {.name = "cuPointerGetAttribute"},
    [BEFORE_PARAMETER_INFO] = {.name = "cuFuncGetParamInfo"},
    [AFTER_UNMAP] = {.name = "cuMemUnmap"},
    [AFTER_BEGIN_CAPTURE] = {.name = "cuStreamBeginCapture"},
};

CUresult fakeFailNamed(const char *name, uint64_t nth, CUresult status, uint64_t count) {
    ENTER_WITHOUT_RUNNING_WORK;
    REQUIRE(name && (!count || (nth && status)));
    for (struct failure *failure = failures; failure < failures + FAILING_CALLS; failure++) {
        if (strcmp(failure->name, name) != 0) continue;
        *failure = (struct failure){failure->name, nth - 1, count, status};
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult interference_fail(enum failing_call call) {
    struct failure *failure = &failures[call];
    if (!failure->to_fail) return CUDA_SUCCESS;
    if (failure->to_spare) {
        failure->to_spare--;
        return CUDA_SUCCESS;
    }
    failure->to_fail--;
    return failure->status;
}

CUresult fakeSetCallback(const char *name, void (*function)(void)) {
    REQUIRE(name);
    for (struct callback *callback = callbacks; callback < callbacks + CALLBACK_POINTS; callback++) {
        if (strcmp(callback->name, name) != 0) continue;
        callback->function = function;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_VALUE;
}

void interference_call_back(enum callback_point point) {
    void (*function)(void) = callbacks[point].function;
    // A preloaded library may make this call from inside another one, which holds the lock.
    if (function && !driver_held_by_this_thread()) function();
}
