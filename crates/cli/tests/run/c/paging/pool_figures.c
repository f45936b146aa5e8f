static uint64_t figure(CUmemoryPool pool, int attribute) {
    uint64_t bytes;
    CHECK(cuMemPoolGetAttribute(pool, attribute, &bytes));
    return bytes;
}

int main(void) {
    start();
    CUmemoryPool pool, other;
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuMemPoolCreate(&other, &properties));

    // The small one is the driver's own, and makes the peak.
    CUdeviceptr first = allocate_async(SIZE, 0), second = allocate_async(2 * SIZE, 0), small = allocate_async(MIB, 0);
    CUdeviceptr elsewhere;
    CHECK(cuMemAllocFromPoolAsync(&elsewhere, 5 * SIZE, other, 0));
    CHECK(cuMemFreeAsync(small, 0));
    CHECK(cuMemFreeAsync(second, 0));
    CHECK(cuCtxSynchronize());
    EXPECT(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), SIZE);
    EXPECT(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 3 * SIZE + MIB);
    EXPECT(figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) >= SIZE, true);
    EXPECT(figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) > 3 * SIZE, true);
    EXPECT(figure(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD), 0);
    EXPECT(figure(other, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 5 * SIZE);

    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &(uint64_t){0}));
    CHECK(cuMemFree_v2(first));
    EXPECT(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
    EXPECT(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), SIZE);
}
