// A kernel's handle comes to mean one with fewer parameters. The pointer to its only one is the last that can be read.
static FakeProgress many_body(const FakeLaunch *launch) { return FAKE_FINISHED; }

static CUfunction load(const char *image, const char *name, CUmodule *module) {
    CUfunction function;
    CHECK(cuModuleLoadData(module, image));
    CHECK(cuModuleGetFunction(&function, *module, name));
    return function;
}

int main(void) {
    start();
    // Parameters are read only once the GPU is half full.
    allocate(3 * SIZE);
    CHECK(fakeDefineKernel("many", many_body, 3, (size_t[]){8, 8, 8}));
    CHECK(fakeDefineKernel("solo", many_body, 1, (size_t[]){8}));
    char *page = map_at(0, 2 * getpagesize(), 0);
    mprotect(page + getpagesize(), getpagesize(), PROT_NONE);
    void **last = (void **)(page + getpagesize()) - 1;
    *last = &(CUdeviceptr){0};

    unsigned reuse_count = 0;
    for (int round = 0; round < 50; round++) {
        CUmodule module;
        CUfunction many = load("many 0 0 0", "many", &module);
        CHECK(LAUNCH_WITH(many, 0, *last, *last, *last));
        CHECK(cuModuleUnload(module));
        CUfunction solo = load("solo 0 0 0", "solo", &module);
        CHECK(cuLaunchKernel(solo, 1, 1, 1, 1, 1, 1, 0, 0, last, NULL));
        CHECK(cuModuleUnload(module));
        reuse_count += solo == many;
    }
    ASSERT(reuse_count > 0);
}
