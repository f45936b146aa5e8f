// Allocates more than a card of 1 GiB has left, and checks that the data and the headroom are there.

int main(void) {
    use_gpu(0);
    keep_pools_from_paging();
    CUdeviceptr at = allocate_async(GIB, 0);
    write_pattern(at, GIB, 1);
    EXPECT(free_bytes(), 128 * MIB);
    CHECK(launch(load_kernel("later", 0, 20 * MIB, false), 0));
    allocate(MIB);
    check_pattern(at, GIB, 1);
    print_nvml(0);
    CHECK(cuMemFree_v2(at));
    ASSERT(free_bytes() > 480 * MIB);
}
