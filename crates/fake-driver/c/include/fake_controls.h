// Calls that only the fake has, for tests to steer it. fake_cuda.h includes this.
#pragma once

// ---- The machine

// Does what FAKE_GPU_STATE does, for a process that was started without it. Call it before cuInit.
void fakeJoinMachine(const char *state_folder);
// Ends the device's primary context, whoever has retained it. Drops its queued work, counts and failing call.
CUresult fakeResetDevice(CUdevice device);

// The process sends itself `signal` at its `nth` ioctl from now, counting from 1.
enum { FAKE_BEFORE_IOCTL, FAKE_AFTER_IOCTL };
CUresult fakeSignalAtIoctl(int signal, int moment, unsigned nth);

// ---- When work runs

// With no flag, work runs as soon as its stream's order and the events that it waits for allow.
enum {
    // Work of a late kind runs only when the program waits for something that depends on it.
    FAKE_LATE_UPLOADS = 1,
    FAKE_LATE_KERNELS = 2, // with host functions, fills, and copies that do not cross the link
    FAKE_LATE_DOWNLOADS = 4,
    FAKE_LATE_WORK = FAKE_LATE_UPLOADS | FAKE_LATE_KERNELS | FAKE_LATE_DOWNLOADS,
    // In place of those: at the end of every driver call, chance decides whether each stream moves on.
    FAKE_BY_CHANCE = 8,
    // All the work that can run does so just after each cuMemUnmap, when it is most likely to fault.
    FAKE_RUN_AT_UNMAP = 16,
    // An endlessly fast link: uploads and downloads move nothing.
    FAKE_EMPTY_TRANSFERS = 32,
};

// The same seed and the same calls give the same order.
CUresult fakeSetSchedule(CUdevice device, unsigned flags, unsigned seed);

// Until it is released, the stream acts as if a long kernel were running on it.
CUresult fakeStreamHold(CUstream stream);
CUresult fakeStreamRelease(CUstream stream);

// Calls `function` in the middle of a driver call, on the calling thread and with the driver's lock not held, so that
// a test can park the thread there. For "cuLaunchKernel", which covers cuLaunchKernelEx, "cuPointerGetAttribute" and
// "cuFuncGetParamInfo", that is just before the call takes effect. For "cuMemUnmap" and "cuStreamBeginCapture" it is
// just after. A null function removes the callback.
CUresult fakeSetCallback(const char *name, void (*function)(void));

// ---- Kernels that touch memory

typedef struct {
    const void *parameters; // as they were at the launch, laid out like a C struct of them
    unsigned grid[3], block[3];
    uint64_t turn; // how often the body has already returned FAKE_RUNNING in this launch
} FakeLaunch;

// A body stands for the whole grid. One that returns FAKE_RUNNING keeps its stream busy and is called again later,
// which is how a kernel runs for long, or waits for another kernel or for the host.
typedef enum { FAKE_FINISHED, FAKE_RUNNING } FakeProgress;
typedef FakeProgress (*FakeKernel)(const FakeLaunch *launch);

// Gives a body and parameters to every kernel of this name. Each parameter is aligned to the largest power of two
// that divides its size, up to 8.
CUresult fakeDefineKernel(const char *name, FakeKernel body, size_t parameter_count, const size_t *parameter_sizes);

// For a body, which may call nothing else of the driver. At an address that is unmapped or has no access, these do
// not return: the kernel ends there, and its context is lost with error 700.
void fakeRead(void *to, CUdeviceptr from, size_t bytes);
void fakeWrite(CUdeviceptr to, const void *from, size_t bytes);
// Moves no data, but faults as fakeRead does, and takes as long as reading the range `passes` times.
void fakeTouch(CUdeviceptr address, size_t bytes, unsigned passes);
// Sets every byte to `value`. A filled range costs no RAM and almost no real time.
void fakeFill(CUdeviceptr to, unsigned char value, size_t bytes);
// Reads the byte at `from`, and returns how many bytes in a row have that value, up to `bytes`. It is quick on fills.
size_t fakeReadRun(unsigned char *value, CUdeviceptr from, size_t bytes);

// Launches a kernel that does nothing but fault.
CUresult fakeLaunchFault(CUstream stream);

// ---- Checking a program's use of the driver

typedef struct {
    // Allocations, streams and events that the program has not freed itself. Pools and VMM are left out.
    uint64_t objects;
    // Kernels and copies that have not run.
    uint64_t pending;
    // What a careful program avoids, though the driver may let it pass: a copy that uses pageable memory or leaves
    // its allocation, a free of something unknown, a free or the end of a context while work is pending, and the use
    // of a stream or an event whose context has ended.
    uint64_t misuses;
    uint64_t device_bytes, peak_device_bytes;
    uint64_t pinned_bytes, peak_pinned_bytes; // with the registered bytes
    uint64_t registered_bytes;
    uint64_t uploaded_bytes, downloaded_bytes; // as submitted
    uint64_t calls;                            // of those that fakeFailCall can fail
    uint64_t retains;                          // of the primary context
    // What kernel bodies have read, written or touched in RAM: host VMM blocks, and pinned or managed memory.
    // Each pass counts.
    uint64_t kernel_ram_bytes;
    // Live blocks that cuMemCreate made in RAM. They belong to no device, so every device gives the same figures.
    uint64_t host_block_bytes, peak_host_block_bytes;
} FakeCounts;

CUresult fakeGetCounts(CUdevice device, FakeCounts *counts);
// The `nth` call from now that makes something, submits work or asks about memory fails with error 999.
CUresult fakeFailCall(CUdevice device, uint64_t nth);

// From the `nth` call of this name from now, counting from 1, `count` calls in a row do nothing and return `status`.
// It replaces the name's earlier failure, so a count of 0 clears that. The names are "cuMemAddressReserve",
// "cuMemCreate", "cuMemMap", "cuMemSetAccess" and "cuMemcpyAsync".
#define FAKE_UNTIL_CLEARED UINT64_MAX
CUresult fakeFailNamed(const char *name, uint64_t nth, CUresult status, uint64_t count);
