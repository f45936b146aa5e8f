// Host address space. Every device byte has a host address, inside an empty reservation that keeps others out.
#include <stdio.h>
#include <sys/mman.h>

#include "driver.h"

#define STEP (32 * MIB)
#define LOW_HINT 0x200000000
#define RUNNING_HINT 0x302000000
#define CONTEXT_HINT 0x10000000000
#define SCRATCH_SIZE (18 * MIB + 100 * 1024)
#define LARGEST_KEPT (1024 * MIB)

struct reservation {
    struct range range;
    struct hole *holes;
    uint64_t taken;
    bool kept; // when it falls empty
    LIST_ENTRY(reservation) link;
};

bool addresses_collided;
static void *by_address;
static LIST_HEAD(, reservation) general;
static struct reservation *low;

static uint64_t map_nothing(uint64_t hint, uint64_t size) {
    void *start = mmap((void *)hint, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? 0 : (uint64_t)start;
}

static uint64_t map_aligned(uint64_t size, uint64_t alignment) {
    uint64_t padded = map_nothing(0, size + alignment), start = round_up(padded, alignment);
    if (!padded) return 0;
    if (start > padded) munmap((void *)padded, start - padded);
    munmap((void *)(start + size), padded + alignment - start);
    return start;
}

static uint64_t map_near(uint64_t hint, uint64_t size) {
    uint64_t start = map_nothing(hint, size);
    if (start % GRANULE == 0) return start;
    munmap((void *)start, size);
    return map_aligned(size, STEP);
}

static struct reservation *adopt(uint64_t start, uint64_t size) {
    if (!start) return NULL;
    struct reservation *reservation = NEW(struct reservation, .range = {start, size});
    if (!tree_insert(&by_address, &reservation->range)) {
        fprintf(stderr, "fake driver: mmap returned %p, which the driver already holds\n", (void *)start);
        addresses_collided = true;
        free(reservation);
        return NULL;
    }
    holes_give(&reservation->holes, start, size);
    return reservation;
}

static uint64_t take_from(struct reservation *reservation, uint64_t size, uint64_t alignment) {
    uint64_t start = reservation ? holes_take(&reservation->holes, size, alignment) : 0;
    if (start) reservation->taken += size;
    return start;
}

bool addresses_open(void) {
    if (!adopt(map_nothing(0, 8256 * MIB), 8256 * MIB)) return false;
    if (!(low = adopt(map_near(LOW_HINT, 4098 * MIB), 4098 * MIB))) return false;
    low->kept = true;
    return adopt(map_nothing(0, SCRATCH_SIZE), SCRATCH_SIZE);
}

bool addresses_open_context(void) {
    static bool done;
    return done || (done = adopt(map_nothing(0, SCRATCH_SIZE), SCRATCH_SIZE) &&
                           adopt(map_nothing(CONTEXT_HINT, 64 * MIB), 64 * MIB));
}

uint64_t addresses_take(uint64_t size, uint64_t alignment, enum placement placement) {
    if (size > MAX_REQUEST) return 0;
    uint64_t start = placement == LOW ? take_from(low, size, alignment) : 0;
    struct reservation *reservation;
    LIST_FOREACH(reservation, &general, link) {
        if (!start) start = take_from(reservation, size, alignment);
    }
    if (start) return start;

    uint64_t rounded = round_up(size, STEP);
    if (!(reservation = adopt(map_aligned(rounded, larger(STEP, alignment)), rounded))) return 0;
    reservation->kept = placement == LASTING && rounded < LARGEST_KEPT;
    LIST_INSERT_HEAD(&general, reservation, link);
    return take_from(reservation, size, alignment);
}

uint64_t addresses_take_near(uint64_t hint, uint64_t size) {
    static uint64_t next = RUNNING_HINT;
    if (size > MAX_REQUEST) return 0;
    uint64_t start = take_from(adopt(map_near(hint ? hint : next, size), size), size, GRANULE);
    if (start == next) next += round_up(size, STEP);
    return start;
}

void addresses_give(uint64_t start, uint64_t size) {
    struct reservation *reservation = tree_find(&by_address, start, size);
    holes_give(&reservation->holes, start, size);
    reservation->taken -= size;
    if (reservation->taken || reservation->kept) return;
    tree_remove(&by_address, &reservation->range);
    if (reservation->link.le_prev) LIST_REMOVE(reservation, link);
    munmap((void *)reservation->range.start, reservation->range.size);
    holes_clear(&reservation->holes);
    free(reservation);
}

bool addresses_reserved(uint64_t start, uint64_t size) { return tree_find(&by_address, start, size); }
