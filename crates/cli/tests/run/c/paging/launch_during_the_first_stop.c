// The job has fitted so far. Then an allocation sends its data to RAM, and when a chunk is unmapped, another thread
// launches a kernel on that data.
static CUstream stream;

static void launch_on_the_data(void) { bump_hidden(0, stream); }

int main(void) {
    start();
    stream = new_stream();
    paint(buffers[0] = allocate(SIZE), SIZE, 0);
    bump_hidden(0, 0);

    pthread_t thread = intrude_at_next_unmap(launch_on_the_data);
    allocate_async(COUNT * SIZE, 0);
    pthread_join(thread, NULL);
    expect_painted(buffers[0], SIZE, 0, bumps[0]);
}
