//! Each way of allocating, and the guard on RAM.

use vramscope_fake_driver::{GIB, MIB, Machine};

use super::scenes::*;
use crate::job::*;

/// What is left on the GPU when all is freed: the context, the kernels' code and a few streams.
const LEFT_OVER: u64 = CONTEXT + 10 * MIB;

#[test]
fn pitched_memory_is_paged() {
    let work = "for (int i = 0; i < COUNT; i++) {
                    size_t pitch; CHECK(cuMemAllocPitch_v2(&buffers[i], &pitch, MIB - 100, SIZE / MIB, 4));
                    EXPECT(pitch, MIB); paint(buffers[i], SIZE, i);
                }
                churn(0); EXPECT(BYTES_USED_IN_RAM(churn(0)), 0); check_buffers();";
    assert!(moved_in(&Scene::doing(work).run()) > 0);
}

#[test]
fn stream_ordered_memory_is_paged_and_reused_in_order() {
    assert!(Scene::named("stream_ordered").run().figure("nvml") <= LEFT_OVER);
}

#[test]
fn a_pools_own_figures_count_its_paged_allocations() {
    Scene::named("pool_figures").run();
}

#[test]
fn a_pool_that_can_be_exported_is_left_to_the_driver() {
    let work = "CUmemPoolProps given = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                        {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
                CUmemoryPool pool; CHECK(cuMemPoolCreate(&pool, &given));
                CHECK(cuMemAllocFromPoolAsync(&buffers[0], SIZE, pool, 0));";
    assert_eq!(Scene::doing(work).run().part("pool_cache"), 28 * MIB);
}

#[test]
fn expandable_segments_are_paged() {
    assert!(Scene::named("expandable").run().figure("nvml") <= LEFT_OVER);
}

#[test]
fn a_pool_of_one_large_handle_is_paged() {
    let out = Scene::named("one_large_handle").with_library("xla_cuda_plugin.so").run();
    assert!(moved_in(&out) > 0);
    assert!(out.figure("nvml") <= LEFT_OVER);
}

#[test]
fn pages_at_an_address_of_the_pools_own_choice_are_the_drivers() {
    let work = "CUdeviceptr at; CUmemGenericAllocationHandle handles[2];
                CHECK(pool_reserve(&at, 10 * CHUNK, 0x7000000000 + 2 * MIB)); map_pages(at, 2, handles);
                paint(at, 2 * CHUNK, 1); expect_painted(at, 2 * CHUNK, 1, 0);";
    assert_eq!(Scene::doing(work).run().part("allocations"), 2 * CHUNK);
}

#[test]
fn allocations_look_ordinary_whether_they_are_paged_or_only_spilled() {
    assert!(spilled(&Scene::named("looks_ordinary").define("PAGED").run()) > 0);

    let machine = Machine::default();
    let job = Job::new(&machine, Scene::named("looks_ordinary").build(&machine));
    assert!(spilled(&job.flags(&["--limit", "1GiB", "--spill"]).finish().succeeded()) > 0);
}

#[test]
fn a_free_gives_the_memory_and_the_addresses_back() {
    let work = "uint64_t before = status_bytes(\"VmSize\"); make_buffers(allocate); churn(0);
                for (int i = 0; i < COUNT; i++) CHECK(cuMemFree_v2(buffers[i]));
                EXPECT(counts().host_block_bytes, 0); ASSERT(status_bytes(\"VmSize\") < before + 200 * MIB); print_nvml(0);";
    assert!(Scene::doing(work).run().figure("nvml") <= LEFT_OVER);
}

#[test]
fn it_works_with_slim_under_an_address_limit() {
    let machine = Machine::default();
    let program = Scene::doing("make_buffers(allocate); churn(0); churn(0); check_buffers();").build(&machine);
    assert!(moved_in(&paged(&machine, program, "1GiB").flags(&["--slim"]).address_limit(1).finish().succeeded()) > 0);
}

#[test]
fn ram_that_runs_out_is_an_ordinary_error() {
    let ram = vramscope_system::host::memory().unwrap().total_bytes;
    // A pool's block takes nothing until it is filled, and is refused all the same.
    for allocator in ["allocate", "new_block"] {
        let out = Scene::doing(&format!("for (;;) {allocator}({});", (ram / 16).min(16 * GIB)));
        let out = out.attempt_on(&Machine::default());
        out.assert_out_of_memory("host_memory", "fatal");
        assert!(spilled(&out) <= ram / 10 * 9);
    }
}

#[test]
fn a_request_that_ram_cannot_hold_takes_nothing() {
    let out = Scene::doing("allocate(64 * 1024 * GIB);").attempt_on(&Machine::default());
    out.assert_out_of_memory("host_memory", "fatal");
    assert_eq!(out.peak(), CONTEXT);
    assert_eq!(spilled(&out), 0);
}

#[test]
fn an_allocation_can_follow_one_that_was_refused() {
    let work = "CHECK(fakeFailNamed(\"cuMemCreate\", 1, CUDA_ERROR_OUT_OF_MEMORY, FAKE_UNTIL_CLEARED));
                EXPECT(try_allocate(SIZE), CUDA_ERROR_OUT_OF_MEMORY);
                CHECK(fakeFailNamed(\"cuMemCreate\", 1, CUDA_SUCCESS, 0));
                allocate(SIZE);";
    let out = Scene::doing(work).run();
    assert_eq!((out.part("allocations"), spilled(&out)), (SIZE, 0));
}

#[test]
fn a_pool_that_grows_within_one_reservation_gets_the_drivers_handles() {
    let work = "CUdeviceptr pool; CHECK(pool_reserve(&pool, 2 * GIB, 0));
                for (int i = 0; i < 2; i++) {
                    CUmemGenericAllocationHandle handle;
                    CHECK(pool_create(&handle, 128 * MIB, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
                    CHECK(cuMemMap(pool + i * 128 * MIB, 128 * MIB, 0, handle, 0));
                }";
    assert_eq!(Scene::doing(work).with_library("xla_cuda_plugin.so").run().part("allocations"), 256 * MIB);
}
