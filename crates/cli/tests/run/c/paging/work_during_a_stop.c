// In the middle of a stop, when a chunk is unmapped, another thread does WORK(at) in every chunk.
static CUstream stream;
static CUgraphExec graphs[COUNT];
static CUkernel scan_hidden;

static FakeProgress scan_hidden_body(const FakeLaunch *launch) {
    fakeTouch(~*(const CUdeviceptr *)launch->parameters, 1, 1);
    return FAKE_FINISHED;
}

static inline void by_launch(CUdeviceptr at) { CHECK(LAUNCH_WITH(scan_hidden, stream, &(CUdeviceptr){~at})); }
static inline void by_copy(CUdeviceptr at) { CHECK(cuMemcpyDtoH_v2(&(char){0}, at, 1)); }
// These two leave alone the bytes that are checked.
static inline void by_fill(CUdeviceptr at) { CHECK(cuMemsetD8Async(at + 8, 0, 4, stream)); }
static inline void by_word(CUdeviceptr at) { CHECK(cuStreamWriteValue32_v2(stream, at + 8, 0, 0)); }
static inline void by_graph(CUdeviceptr at) {
    for (int i = 0; i < COUNT; i++) CHECK(cuGraphLaunch(graphs[i], stream));
}
static inline void by_question(CUdeviceptr at) {
    CHECK(cuPointerGetAttribute(&(unsigned){0}, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, at));
}

static void work_in_every_chunk(void) {
    for (int i = 0; i < COUNT; i++)
        for (size_t offset = 0; offset < SIZE; offset += CHUNK) WORK(buffers[i] + offset);
}

int main(void) {
    start();
    make_buffers(allocate);
    stream = new_stream();
    scan_hidden = KERNEL_WITH_BODY(scan_hidden_body, sizeof(CUdeviceptr));
    for (int i = 0; i < COUNT; i++) {
        CUgraph graph;
        CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        for (size_t offset = 0; offset < SIZE; offset += CHUNK) by_launch(buffers[i] + offset);
        CHECK(cuStreamEndCapture(stream, &graph));
        CHECK(cuGraphInstantiateWithFlags(&graphs[i], graph, 0));
    }
    churn(0);

    pthread_t thread = intrude_at_next_unmap(work_in_every_chunk);
    churn(0);
    pthread_join(thread, NULL);
    check_buffers();
}
