// The job has fitted so far, and another thread is inside a launch. Then an allocation wants the frames of that launch's
// data. Any unmapping lets the thread go on, so that its kernel finds the hole.
static void *other_thread(void *unused) {
    CHECK(cuCtxSetCurrent(context));
    bump_hidden(0, new_stream());
    return NULL;
}

int main(void) {
    start();
    paint(buffers[0] = allocate(SIZE), SIZE, 0);
    bump_hidden(0, 0);
    park_thread_in("cuLaunchKernel", other_thread, NULL);

    CHECK(fakeSetCallback("cuMemUnmap", release_thread));
    allocate_async(COUNT * SIZE, 0);
    release_thread();
    expect_painted(buffers[0], SIZE, 0, bumps[0]);
}
