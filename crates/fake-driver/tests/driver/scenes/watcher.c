// Preloaded: adds up the video memory that the ioctls show, and refuses requests past CAP_MIB.
#include <stdarg.h>
#include <sys/syscall.h>

static uint64_t sizes[4096], total, refusals, duplicates;

#define WORD(offset) (*(uint32_t *)(request + (offset)))
#define SIZE_OF(handle) sizes[(handle) % 4096]

static void take(uint32_t handle, uint64_t bytes, uint32_t *status) {
    if (getenv("CAP_MIB") && total + bytes > atol(getenv("CAP_MIB")) * MIB) *status = 0x51;
    if (*status) refusals++;
    else total += SIZE_OF(handle) = bytes;
}

static void give(uint32_t handle) {
    total -= SIZE_OF(handle);
    SIZE_OF(handle) = 0;
}

int ioctl(int fd, unsigned long code, ...) {
    va_list arguments;
    va_start(arguments, code);
    char *request = va_arg(arguments, char *);
    va_end(arguments);
    int result = syscall(SYS_ioctl, fd, code, request);
    unsigned number = code & 0xff, size = code >> 16 & 0x3fff;
    if (result || (code >> 8 & 0xff) != 'F') return result;

    char *parameters = number == 0x2B || number == 0x2A ? *(char **)(request + 16) : NULL;
    if (number == 0x2B && WORD(12) == 0x40) take(WORD(8), *(uint64_t *)(parameters + 64), &WORD(size == 48 ? 40 : 36));
    if (number == 0x4A && WORD(8) == 2 && !(WORD(56) >> 25 & 3)) take(WORD(44), *(uint64_t *)(request + 88), &WORD(20));
    if (number == 0x4A && WORD(8) == 3) give(WORD(44));
    if (number == 0x29) give(WORD(8));
    if (number == 0x34) duplicates++;
    if (number == 0x2A && WORD(8) == 0x2080014a) print_figure("uuid_byte_3", (uint8_t)parameters[12 + 3]);
    return 0;
}

// The driver must never hand this out.
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) { abort(); }

__attribute__((destructor)) static void report(void) {
    print_figure("watched", total);
    print_figure("refusals", refusals);
    print_figure("duplicates", duplicates);
}
