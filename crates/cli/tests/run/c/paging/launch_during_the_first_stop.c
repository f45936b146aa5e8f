// The job has fitted so far. Then an allocation sends its data to RAM, and when a chunk is unmapped, another thread
// launches a kernel on that data.
static sem_t begin, finished;

static void *other_thread(void *stream) {
    CHECK(cuCtxSetCurrent(context));
    sem_wait(&begin);
    bump_hidden(0, stream);
    sem_post(&finished);
    return NULL;
}

// A thread that is held back does not finish, so this waits only for as long as one that is not could need.
static void let_it_try(void) {
    CHECK(fakeSetCallback("cuMemUnmap", NULL));
    sem_post(&begin);
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += 1;
    sem_timedwait(&finished, &until);
}

int main(void) {
    start();
    CUstream stream = new_stream();
    paint(buffers[0] = allocate(SIZE), SIZE, 0);
    bump_hidden(0, 0);

    sem_init(&begin, 0, 0), sem_init(&finished, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, other_thread, stream);
    CHECK(fakeSetCallback("cuMemUnmap", let_it_try));
    allocate_async(COUNT * SIZE, 0);
    pthread_join(thread, NULL);
    expect_painted(buffers[0], SIZE, 0, bumps[0]);
}
