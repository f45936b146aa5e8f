// Containers of address ranges.
#include <search.h>

#include "driver.h"

struct hole {
    uint64_t start, end;
    struct hole *next;
};

static int compare(const void *left, const void *right) {
    const struct range *a = left, *b = right;
    return a->start + a->size <= b->start ? -1 : b->start + b->size <= a->start;
}

bool tree_insert(void **tree, struct range *range) {
    struct range **node = tsearch(range, tree, compare);
    if (!node) abort();
    return *node == range;
}

void *tree_find(void **tree, uint64_t start, uint64_t size) {
    void **node = tfind(&(struct range){start, size}, tree, compare);
    return node ? *node : NULL;
}

void tree_remove(void **tree, struct range *range) { tdelete(range, tree, compare); }

static void unlink_hole(struct hole **link) {
    struct hole *hole = *link;
    *link = hole->next;
    free(hole);
}

uint64_t holes_take(struct hole **holes, uint64_t size, uint64_t alignment) {
    for (struct hole *hole; (hole = *holes); holes = &hole->next) {
        uint64_t start = round_up(hole->start, alignment), end = start + size;
        if (end > hole->end) continue;
        if (start > hole->start) {
            if (end < hole->end) hole->next = NEW(struct hole, end, hole->end, hole->next);
            hole->end = start;
        } else if (end < hole->end) {
            hole->start = end;
        } else {
            unlink_hole(holes);
        }
        return start;
    }
    return 0;
}

void holes_give(struct hole **holes, uint64_t start, uint64_t size) {
    while (*holes && (*holes)->end < start) holes = &(*holes)->next;
    struct hole *hole = *holes;
    if (!hole || start + size < hole->start) {
        *holes = NEW(struct hole, start, start + size, hole);
        return;
    }
    hole->start = smaller(hole->start, start);
    hole->end = larger(hole->end, start + size);
    if (hole->next && hole->next->start == hole->end) {
        hole->end = hole->next->end;
        unlink_hole(&hole->next);
    }
}

void holes_clear(struct hole **holes) {
    while (*holes) unlink_hole(holes);
}
