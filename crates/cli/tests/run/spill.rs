//! `--spill`. The fake driver's spilled memory takes no RAM until it is written to.

use vramscope_fake_driver::{GIB, Gpu, MIB, Machine, Program};

use crate::job::*;

const ON_ONE_GIB: [&str; 3] = ["--limit", "1GiB", "--spill"];
/// Leaves the GPU with its headroom alone.
const FILL: &str = "allocate(378 * MIB);";

fn spilled(out: &Outcome) -> u64 {
    bytes(&out.device()["peak_spilled_bytes"])
}

#[test]
fn nothing_changes_while_everything_fits() {
    let out = run(&["--spill"], "allocate(40 * GIB); allocate_async(GIB, 0); print_nvml(0);");
    out.assert_matches_nvml();
    assert!(spilled(&out) == 0 && !out.text.contains("spill"));
}

#[test]
fn one_allocation_larger_than_the_card_is_split() {
    let body = r#"CUdeviceptr at = allocate(GIB); write_pattern(at, GIB, 1); EXPECT(free_bytes(), 128 * MIB);
        CHECK(launch(load_kernel("later", 0, 20 * MIB, false), 0)); allocate(MIB); check_pattern(at, GIB, 1); print_nvml(0);
        CHECK(cuMemFree_v2(at)); ASSERT(free_bytes() > 480 * MIB);"#;
    for out in [run(&ON_ONE_GIB, body), run_on(&Machine::new([Gpu::with_usable(GIB)]), &["--spill", "--slim"], body)] {
        out.assert_matches_nvml();
        assert_eq!((out.part("allocations"), spilled(&out)), (379 * MIB, 646 * MIB));
        assert!(out.finding_kinds().is_empty() && out.device()["allocation_count"] == 2);
        out.assert_says("vramscope: the GPU is full; spilling to RAM");
        out.assert_says("Spilled to RAM 646 MiB allocate (scene.h");
    }
}

#[test]
fn every_kind_spills_and_is_freed() {
    let body = format!(
        "{FILL} for (int round = 0; round < 3; round++) {{
            CUdeviceptr pitched, pooled = allocate_async(64 * MIB, 0); size_t pitch; CUmemGenericAllocationHandle handle;
            CUdeviceptr physical = map_physical(32 * MIB, &handle);
            CHECK(cuMemAllocPitch_v2(&pitched, &pitch, 1000, 16384, 4)); EXPECT(pitch, 1024);
            write_pattern(pooled, 64 * MIB, 1); write_pattern(physical, 32 * MIB, 2); write_pattern(pitched, 16 * MIB, 3);
            check_pattern(pooled, 64 * MIB, 1); check_pattern(physical, 32 * MIB, 2);
            CHECK(cuMemFreeAsync(pooled, 0)); CHECK(cuMemFree_v2(pitched)); CHECK(cuMemRelease(handle)); CHECK(cuMemUnmap(physical, 32 * MIB));
        }}"
    );
    assert_eq!(spilled(&run(&ON_ONE_GIB, &body)), 112 * MIB);
}

#[test]
fn small_allocations_stay_on_the_gpu_first_and_then_share_their_blocks() {
    let body = format!(
        "{FILL} CUdeviceptr at[400]; for (int i = 0; i < 400; i++) write_pattern(at[i] = allocate(256 * KIB), 8, i);
        for (int i = 0; i < 400; i++) {{ check_pattern(at[i], 8, i); CHECK(cuMemFree_v2(at[i])); }}"
    );
    let out = run(&ON_ONE_GIB, &body);
    assert_eq!((out.peak(), spilled(&out)), (GIB - 64 * MIB, 36 * MIB));
}

#[test]
fn a_stream_ordered_free_waits_for_its_stream_without_blocking() {
    let body = format!(
        "{FILL} CUstream slow = new_stream(), other = new_stream(); CUdeviceptr first = allocate_async(64 * MIB, slow);
        CHECK(fakeStreamHold(slow)); CHECK(cuMemsetD8Async(first, 1, 64, slow)); CHECK(cuMemFreeAsync(first, slow));
        ASSERT(allocate_async(64 * MIB, other) != first);
        CUmemoryPool pool; CHECK(cuDeviceGetDefaultMemPool(&pool, 0)); CHECK(cuMemPoolTrimTo(pool, 0));
        EXPECT(allocate_async(64 * MIB, slow), first); CHECK(cuMemFreeAsync(first, slow));
        CHECK(fakeStreamRelease(slow)); CHECK(cuStreamSynchronize(slow));
        EXPECT(allocate_async(64 * MIB, other), first);"
    );
    assert_eq!(spilled(&run(&ON_ONE_GIB, &body)), 128 * MIB);
}

#[test]
fn a_capture_survives_spilling_and_freeing() {
    let body = format!(
        "{FILL} CUstream stream = new_stream(), other = new_stream(); CUgraph graph; CUdeviceptr old = allocate(64 * MIB);
        CHECK(cuMemFreeAsync(allocate_async(64 * MIB, other), other));
        CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        allocate(64 * MIB); CHECK(cuMemFree_v2(old)); allocate_async(64 * MIB, other); allocate_async(4 * GIB, stream);
        CHECK(cuStreamEndCapture(stream, &graph)); allocate(32 * MIB);"
    );
    assert_eq!(spilled(&run(&ON_ONE_GIB, &body)), 192 * MIB);
}

#[test]
fn a_reset_frees_what_its_context_spilled() {
    let out = run(
        &ON_ONE_GIB,
        "for (int i = 0; i < 3; i++) { allocate(GIB); CHECK(cuDevicePrimaryCtxReset_v2(0)); use_gpu(0); }",
    );
    assert_eq!(spilled(&out), 646 * MIB);
}

#[test]
fn threads_spill_side_by_side() {
    let machine = Machine::default();
    let churn = "void *churn(void *n) { use_gpu(0); CUstream stream = new_stream(); for (int i = 0; i < 30; i++) {
        size_t size = (1 + (i + (long)n) % 3) * 40 * MIB; CUdeviceptr at = i % 2 ? allocate(size) : allocate_async(size, stream);
        write_pattern(at, size, (long)n); check_pattern(at, size, (long)n);
        CHECK(i % 2 ? cuMemFree_v2(at) : cuMemFreeAsync(at, stream)); } return NULL; }";
    let program = with_functions(churn, "use_gpu(0); allocate(300 * MIB); in_threads(6, churn);").build(&machine);
    let out = Job::new(&machine, program).flags(&ON_ONE_GIB).finish().succeeded();
    assert!(out.peak() <= GIB && spilled(&out) > 0 && out.device()["allocation_count"] == 181);
}

#[test]
fn it_stops_well_before_ram_runs_out() {
    let ram = vramscope_system::host::memory().unwrap().total_bytes;
    let out =
        attempt_on(&Machine::default(), &ON_ONE_GIB, &format!("for (;;) allocate({});", (ram / 16).min(16 * GIB)));
    out.assert_out_of_memory("host_memory", "fatal");
    assert!(spilled(&out) <= ram / 10 * 9);
}

#[test]
fn a_request_that_ram_cannot_hold_takes_nothing() {
    let out = attempt_on(&Machine::default(), &["--spill"], "allocate(64 * 1024 * GIB);");
    out.assert_out_of_memory("host_memory", "fatal");
    assert_eq!((out.peak(), spilled(&out)), (CONTEXT, 0));
}

#[test]
fn communication_buffers_are_not_spilled() {
    let machine = Machine::default();
    let nccl = "CUresult buffer(size_t bytes) { CUdeviceptr at; return cuMemAlloc_v2(&at, bytes); }";
    let body =
        format!("use_gpu(0); {FILL} CHECK(buffer(100 * MIB)); EXPECT(buffer(100 * MIB), CUDA_ERROR_OUT_OF_MEMORY);");
    let program = with_functions("CUresult buffer(size_t);", &body)
        .arg(Program::new("libnccl.so.2", nccl).shared_library().build(&machine));
    assert_eq!(spilled(&Job::new(&machine, program.build(&machine)).flags(&ON_ONE_GIB).finish().succeeded()), 0);
}

#[test]
fn the_report_says_what_cannot_work() {
    let out = run(
        &ON_ONE_GIB,
        &format!("{FILL} CUipcMemHandle handle; ASSERT(cuIpcGetMemHandle(&handle, allocate(64 * MIB)));"),
    );
    out.assert_says("tried to share spilled memory");
    let out =
        run_on(Machine::default().refuse_host_numa(), &ON_ONE_GIB, "allocate(506 * MIB); ASSERT(try_allocate(GIB));");
    out.assert_says("vramscope: this driver cannot back device addresses with host memory");
}
