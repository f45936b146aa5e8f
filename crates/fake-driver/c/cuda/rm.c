// The resource manager's ioctls. No kernel driver answers them: each request goes out with its answer filled in, and
// a seccomp filter makes the system call succeed untouched. A preloaded library may change the status on the way.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver.h"

enum { ALLOC_MEMORY = 0x27, FREE = 0x29, CONTROL = 0x2A, ALLOC = 0x2B, DUP_OBJECT = 0x34, VID_HEAP_CONTROL = 0x4A };
enum { SYSTEM_MEMORY = 0x3E, VIDEO_MEMORY = 0x40, CLIENT = 0x41, HOST_PAGES = 0x71, DEVICE = 0x80, SUBDEVICE = 0x2080 };
enum { HEAP_ALLOCATE = 2, HEAP_FREE = 3 };
enum { NO_MEMORY = 0x51, GET_GID_INFO = 0x2080014A, GID_BINARY = 2 };

static enum layout { CURRENT, VID_HEAP, OLD, NONE } layout;
static int control_fd;
static uint32_t client, next_handle = 0x5c000002;

// The handle freed last is the next one used, so a resized stack block keeps its handle.
static struct spare {
    uint32_t handle;
    struct spare *next;
} *spare_handles;

static struct {
    int signal, moment;
    unsigned countdown;
} trap;

// Room for any request or parameter block. Fields go by byte offset.
typedef union {
    uint32_t words[68];
    uint64_t longs[34];
} message;

#define WORD(offset) words[(offset) / 4]
#define LONG(offset) longs[(offset) / 8]

static bool send(int number, size_t size, message *request, size_t status_offset, uint32_t status) {
    request->WORD(status_offset) = status;
    bool trapped = trap.countdown && --trap.countdown == 0;
    if (trapped && trap.moment == FAKE_BEFORE_IOCTL) raise(trap.signal);
    int result = layout == NONE ? 0 : ioctl(control_fd, _IOC(_IOC_READ | _IOC_WRITE, 'F', number, size), request);
    if (trapped && trap.moment == FAKE_AFTER_IOCTL) raise(trap.signal);
    return result == 0 && request->WORD(status_offset) == 0;
}

static message addressed(uint32_t parent, uint32_t handle) { return (message){{client, parent, handle}}; }

static uint32_t take_handle(void) {
    struct spare *spare = spare_handles;
    if (!spare) return next_handle++;
    uint32_t handle = spare->handle;
    spare_handles = spare->next;
    free(spare);
    return handle;
}

static void give_handle(uint32_t handle) { spare_handles = NEW(struct spare, handle, spare_handles); }

static bool settle(bool created, uint32_t handle, struct rm_object *object) {
    if (created) *object = (struct rm_object){client, handle};
    else give_handle(handle);
    return created;
}

static uint32_t parent_of(int place) { return devices[place == HOST ? 0 : place].object; }

static bool send_alloc(message request, uint32_t class, message *parameters, uint32_t status) {
    request.WORD(12) = class;
    request.LONG(16) = (uintptr_t)parameters;
    return layout == OLD ? send(ALLOC, 40, &request, 36, status) : send(ALLOC, 48, &request, 40, status);
}

static bool answer_ioctls_in_the_kernel(void) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xff00),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 'F' << 8, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0;
}

static bool read_settings(void) {
    char text[64], moment[8];
    if (state_text(MACHINE, "signal_at_ioctl", text, sizeof text) &&
        sscanf(text, "%d %7s %u", &trap.signal, moment, &trap.countdown) == 3)
        trap.moment = strcmp(moment, "after") == 0 ? FAKE_AFTER_IOCTL : FAKE_BEFORE_IOCTL;

    static const char *const names[] = {[CURRENT] = "current", [VID_HEAP] = "vid-heap", [OLD] = "old", [NONE] = "none"};
    if (!state_text(MACHINE, "ioctl_layout", text, sizeof text)) return true;
    for (layout = CURRENT; layout <= NONE; layout++)
        if (strcmp(text, names[layout]) == 0) return true;
    fprintf(stderr, "fake driver: no ioctl layout is called %s\n", text);
    return false;
}

bool rm_open(void) {
    if (!read_settings()) return false;
    control_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (control_fd < 0 || (layout != NONE && !answer_ioctls_in_the_kernel())) {
        perror("fake driver: cannot stand in for the kernel driver");
        return false;
    }
    uint32_t handle = 0xc1000000 + getpid();
    bool created = send_alloc(addressed(0, handle), CLIENT, NULL, 0);
    client = handle;
    return created;
}

void rm_attach(struct device *device) {
    device->object = take_handle();
    uint32_t subdevice = take_handle();
    send_alloc(addressed(client, device->object), DEVICE, &(message){{device->gpu}}, 0);
    send_alloc(addressed(device->object, subdevice), SUBDEVICE, &(message){{0}}, 0);

    message identity = {{0, GID_BINARY, sizeof device->uuid}};
    memcpy(&identity.WORD(12), &device->uuid, sizeof device->uuid);
    message request = addressed(subdevice, GET_GID_INFO);
    request.LONG(16) = (uintptr_t)&identity;
    request.WORD(24) = 268;
    send(CONTROL, 32, &request, 28, 0);
}

static bool send_memory(int place, uint32_t handle, uint64_t bytes, uint32_t status) {
    uint32_t flags = place == HOST ? 0xc001 : 0x1c101, attributes = place == HOST ? 0x2a800000 : 0x11800000;
    if (layout == VID_HEAP) {
        message request = addressed(parent_of(place), HEAP_ALLOCATE);
        request.WORD(40) = client;
        request.WORD(44) = handle;
        request.WORD(52) = flags;
        request.WORD(56) = attributes;
        request.LONG(88) = bytes;
        return send(VID_HEAP_CONTROL, 184, &request, 20, status);
    }
    message parameters = {{client}};
    parameters.WORD(8) = flags;
    parameters.WORD(24) = attributes;
    parameters.LONG(64) = bytes;
    uint32_t class = place == HOST ? SYSTEM_MEMORY : VIDEO_MEMORY;
    return send_alloc(addressed(parent_of(place), handle), class, &parameters, status);
}

bool rm_allocate(int place, uint64_t bytes, struct rm_object *object) {
    uint32_t handle = take_handle();
    if (place == HOST) return settle(send_memory(place, handle, bytes, 0), handle, object);
    int gpu = devices[place].gpu;
    bool fits = state_claim(usage, gpu, bytes);
    bool created = send_memory(place, handle, bytes, fits ? 0 : NO_MEMORY) && fits;
    if (created) usage->gpu[gpu].bytes += bytes;
    else if (fits) usage->gpu[gpu].claimed -= bytes;
    return settle(created, handle, object);
}

bool rm_pin(void *pointer, uint64_t bytes, struct rm_object *object) {
    uint32_t handle = take_handle();
    message request = addressed(parent_of(HOST), handle);
    request.WORD(12) = HOST_PAGES;
    request.LONG(24) = (uintptr_t)pointer;
    request.LONG(32) = bytes - 1;
    return settle(send(ALLOC_MEMORY, 56, &request, 40, 0), handle, object);
}

bool rm_duplicate(int place, struct rm_object source, struct rm_object *object) {
    uint32_t handle = take_handle();
    message request = addressed(parent_of(place), handle);
    request.WORD(12) = source.client;
    request.WORD(16) = source.handle;
    return settle(send(DUP_OBJECT, 28, &request, 24, 0), handle, object);
}

void rm_free(int place, struct rm_object object) {
    if (layout == VID_HEAP) {
        message request = addressed(parent_of(place), HEAP_FREE);
        request.WORD(44) = object.handle;
        send(VID_HEAP_CONTROL, 184, &request, 20, 0);
    } else {
        message request = addressed(parent_of(place), object.handle);
        send(FREE, 16, &request, 12, 0);
    }
    give_handle(object.handle);
}

CUresult fakeSignalAtIoctl(int signal, int moment, unsigned nth) {
    ENTER;
    trap.signal = signal;
    trap.moment = moment;
    trap.countdown = nth;
    return CUDA_SUCCESS;
}
