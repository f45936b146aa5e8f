#include "state.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_LINE 8192

// Remembered from load time, because a program may clear its environment.
static char folder[PATH_MAX / 2] = "/nonexistent";

__attribute__((constructor)) static void find_folder(void) {
    const char *path = getenv("FAKE_GPU_STATE");
    if (path) snprintf(folder, sizeof folder, "%s", path);
}

static FILE *open_settings(int gpu) {
    char path[PATH_MAX];
    if (gpu == MACHINE) snprintf(path, sizeof path, "%s/machine", folder);
    else snprintf(path, sizeof path, "%s/gpu%d", folder, gpu);
    return fopen(path, "re");
}

static const char *from_environment(const char *key) {
    char name[128];
    snprintf(name, sizeof name, "FAKE_GPU_%s", key);
    for (char *c = name; *c; c++) *c = toupper(*c);
    return getenv(name);
}

bool state_text(int gpu, const char *key, char *value, size_t size) {
    const char *override = gpu == MACHINE ? from_environment(key) : NULL;
    if (override) {
        snprintf(value, size, "%s", override);
        return true;
    }
    FILE *file = open_settings(gpu);
    if (!file) return false;
    bool found = false;
    size_t length = strlen(key);
    for (char line[MAX_LINE]; fgets(line, sizeof line, file);) {
        if (strncmp(line, key, length) != 0 || line[length] != '=') continue;
        line[strcspn(line, "\n")] = 0;
        snprintf(value, size, "%s", line + length + 1);
        found = true;
    }
    fclose(file);
    return found;
}

uint64_t state_number(int gpu, const char *key, uint64_t fallback) {
    char text[32];
    return state_text(gpu, key, text, sizeof text) ? strtoull(text, NULL, 0) : fallback;
}

int state_gpu_count(void) {
    int count = 0;
    for (FILE *file; count < MAX_GPUS && (file = open_settings(count)); count++) fclose(file);
    return count;
}

static DIR *open_records(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/usage", folder);
    return opendir(path);
}

static bool read_live_record(DIR *records, const char *name, struct usage *usage) {
    int fd = openat(dirfd(records), name, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    struct flock lock = {.l_type = F_RDLCK};
    bool live = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
                read(fd, usage, sizeof *usage) == sizeof *usage;
    close(fd);
    return live;
}

static bool next_live_record(DIR *records, struct usage *usage) {
    for (struct dirent *entry; records && (entry = readdir(records));)
        if (entry->d_name[0] != '.' && read_live_record(records, entry->d_name, usage)) return true;
    return false;
}

static bool owner_holds(DIR *records, const struct share *import) {
    char name[16];
    snprintf(name, sizeof name, "%u", import->owner_pid);
    struct usage owner;
    if (!read_live_record(records, name, &owner)) return false;
    for (const struct share *share = owner.shares; share < owner.shares + MAX_SHARES; share++)
        if (share->bytes && !share->imported && share->serial == import->serial) return true;
    return false;
}

static uint64_t inherited_bytes(DIR *records, const struct usage *usage, int gpu) {
    uint64_t bytes = 0;
    for (const struct share *share = usage->shares; share < usage->shares + MAX_SHARES; share++)
        if (share->bytes && share->imported && share->gpu == gpu && !owner_holds(records, share)) bytes += share->bytes;
    return bytes;
}

struct census {
    struct holder *holders;
    size_t capacity, count;
    uint64_t used, claimed;
};

static void count_holder(struct census *census, unsigned pid, uint64_t bytes, uint64_t claimed) {
    if (census->count < census->capacity) census->holders[census->count] = (struct holder){pid, bytes};
    census->count++;
    census->used += bytes;
    census->claimed += claimed;
}

static struct census take_census(int gpu, struct holder *holders, size_t capacity) {
    uint64_t foreign = state_number(gpu, "foreign", 0), hidden = state_number(MACHINE, "hidden_bytes", 0);
    struct census census = {holders, capacity, 0, foreign, foreign};

    char listed[MAX_LINE] = "", *rest;
    state_text(gpu, "processes", listed, sizeof listed);
    for (char *item = strtok_r(listed, ",", &rest); item; item = strtok_r(NULL, ",", &rest)) {
        unsigned pid;
        uint64_t bytes;
        if (sscanf(item, "%u:%" SCNu64, &pid, &bytes) == 2) count_holder(&census, pid, bytes, bytes);
    }

    DIR *records = open_records();
    for (struct usage usage; next_live_record(records, &usage);) {
        uint64_t inherited = inherited_bytes(records, &usage, gpu);
        uint64_t bytes = usage.gpu[gpu].bytes + inherited, claimed = usage.gpu[gpu].claimed + inherited;
        if (usage.gpu[gpu].contexts) {
            count_holder(&census, usage.pid, bytes + hidden, claimed + hidden);
        } else { // pool and VMM memory outlives the context, but the process is no longer listed
            census.used += bytes;
            census.claimed += claimed;
        }
    }
    if (records) closedir(records);
    return census;
}

size_t state_holders(int gpu, struct holder *holders, size_t capacity) {
    return take_census(gpu, holders, capacity).count;
}

uint64_t state_used(int gpu) { return take_census(gpu, NULL, 0).used; }

// Only the mapping keeps the file, and so its lock, open. The lock thus goes with the address space: at exec, and
// before the process becomes a zombie. A forked child does not get the mapping.
struct usage *state_join(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/usage/%d", folder, getpid());
    unlink(path);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0) return NULL;
    struct usage *own = MAP_FAILED;
    if (ftruncate(fd, sizeof *own) == 0 && fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        own = mmap(NULL, sizeof *own, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (own == MAP_FAILED) return NULL;
    madvise(own, sizeof *own, MADV_DONTFORK);
    own->pid = getpid();
    return own;
}

bool state_claim(struct usage *own, int gpu, uint64_t bytes) {
    uint64_t room = state_number(gpu, "total", 0) - state_number(gpu, "reserved", 0);
    DIR *turn = open_records();
    if (!turn) return false;
    while (flock(dirfd(turn), LOCK_EX) != 0) continue;
    bool fits = bytes <= room && take_census(gpu, NULL, 0).claimed <= room - bytes;
    if (fits) own->gpu[gpu].claimed += bytes;
    // Closing alone would leave the lock with a child that another thread has just forked.
    flock(dirfd(turn), LOCK_UN);
    closedir(turn);
    return fits;
}
