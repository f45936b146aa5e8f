//! Every way to take GPU memory, against the fake NVML's figure.

use vramscope_fake_driver::{GIB, Gpu, IoctlLayout, MIB, Machine};

use crate::job::*;

#[test]
fn two_hundred_mib_on_paper_is_itemised() {
    for layout in [IoctlLayout::Current, IoctlLayout::VidHeap] {
        let out = run_on(
            Machine::default().use_ioctl_layout(layout),
            &[],
            "allocate(200 * MIB); allocate(4); print_nvml(0);",
        );
        out.assert_matches_nvml();
        let parts = ["allocations", "rounding", "kernel_stacks", "context"].map(|part| out.part(part));
        assert_eq!(parts, [200 * MIB + 4, 2 * MIB - 4, 414 * MIB, 104 * MIB]);
        assert_eq!(out.device()["allocation_count"], 2);
        assert!(out.finding_kinds().is_empty());
        out.assert_says("kernel stacks 414 MiB reserved for 270,336 threads");
    }
}

#[test]
fn a_spike_is_the_peak_and_shows_in_the_timeline() {
    let machine = Machine::default();
    let out = run_on(
        &machine,
        &[],
        "allocate(200 * MIB); CHECK(cuMemFree_v2(allocate(8 * GIB))); usleep(50000); allocate(GIB);",
    );
    assert_eq!((out.peak(), out.part("allocations")), (CONTEXT + 8392 * MIB, 8392 * MIB));
    let trace = vramscope_trace::read(std::fs::File::open(machine.path().join("job.trace")).unwrap()).unwrap();
    assert_eq!(trace.timeline.gpus[0].points.iter().map(|point| point.bytes).max(), Some(out.peak()));
}

#[test]
fn pitched_allocations_and_arrays() {
    let out = run(
        &[],
        "CUdeviceptr at; size_t pitch; CUarray flat, gone; CUmipmappedArray mipmap;
        CHECK(cuArray3DCreate_v2(&gone, &(CUDA_ARRAY3D_DESCRIPTOR){256, 256, 64, CU_AD_FORMAT_FLOAT, 1, 0}));
        CHECK(cuArrayDestroy(gone));
        CHECK(cuMemAllocPitch_v2(&at, &pitch, 1000, 10000, 4));
        CHECK(cuArrayCreate_v2(&flat, &(CUDA_ARRAY_DESCRIPTOR){3000, 3000, CU_AD_FORMAT_FLOAT, 1}));
        CHECK(cuMipmappedArrayCreate(&mipmap, &(CUDA_ARRAY3D_DESCRIPTOR){2048, 2048, 0, CU_AD_FORMAT_FLOAT, 1, 0}, 2));
        print_nvml(0);",
    );
    out.assert_matches_nvml();
    assert_eq!(out.part("allocations"), 1024 * 10000 + 4 * (3000 * 3000 + 2048 * 2048 + 1024 * 1024));
}

#[test]
fn a_pool_is_split_at_its_fullest() {
    let out = run(
        &[],
        "CUdeviceptr a = allocate_async(100 * MIB, 0); allocate_async(20 * MIB, 0); print_nvml(0); CHECK(cuMemFreeAsync(a, 0));",
    );
    out.assert_matches_nvml();
    assert_eq!((out.part("allocations"), out.part("pool_cache")), (120 * MIB, 8 * MIB));
}

#[test]
fn physical_memory_lasts_until_its_last_handle_and_mapping() {
    let out = run(
        &[],
        "CUmemGenericAllocationHandle gone, mapped, retained;
        CUdeviceptr at = map_physical(100 * MIB, &gone); CHECK(cuMemRelease(gone)); CHECK(cuMemUnmap(at, 100 * MIB));
        map_physical(200 * MIB, &mapped); CHECK(cuMemRelease(mapped));
        at = map_physical(400 * MIB, &retained); CHECK(cuMemRetainAllocationHandle(&retained, (void *)at));
        CHECK(cuMemRelease(retained)); CHECK(cuMemUnmap(at, 400 * MIB));
        allocate(2 * MIB); print_nvml(0);",
    );
    out.assert_matches_nvml();
    assert_eq!((out.part("allocations"), out.part("rounding")), (602 * MIB, 0));
}

#[test]
fn graph_memory_counts_from_the_launch() {
    let out = run(
        &[],
        "CUstream stream = new_stream(); CUgraph graph; CUgraphExec runnable;
        CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CHECK(cuMemFreeAsync(allocate_async(128 * MIB, stream), stream));
        CHECK(cuStreamEndCapture(stream, &graph));
        CHECK(cuGraphInstantiateWithFlags(&runnable, graph, 0)); CHECK(cuGraphLaunch(runnable, stream));
        CHECK(cuStreamSynchronize(stream)); CHECK(cuDeviceGraphMemTrim(0));
        CHECK(cuGraphLaunch(runnable, stream)); allocate(2 * MIB); print_nvml(0);",
    );
    out.assert_matches_nvml();
    assert_eq!((out.part("allocations"), out.part("pool_cache")), (130 * MIB, 0));
}

#[test]
fn one_launch_takes_stacks_heap_and_code() {
    let out = run(
        &[],
        r#"CHECK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, GIB));
        CHECK(launch(load_kernel("k", 2048, 6 * MIB, true), 0)); print_nvml(0);"#,
    );
    out.assert_matches_nvml();
    let parts = ["kernel_stacks", "device_heap", "code", "context"].map(|part| out.part(part) / MIB);
    assert_eq!(parts, [814, 1026, 6, 104]);
}

#[test]
fn stacks_taken_back_after_a_failed_launch_are_still_stacks() {
    let out = run(
        &[],
        r#"EXPECT(launch(load_kernel("huge", 400 * KIB, 1, false), 0), CUDA_ERROR_OUT_OF_MEMORY);
        allocate(GIB); CHECK(launch(load_kernel("small", 0, 1, false), 0)); print_nvml(0);"#,
    );
    out.assert_matches_nvml();
    assert_eq!(out.part("kernel_stacks"), 414 * MIB);
}

#[test]
fn a_context_takes_its_allocations_along_but_not_its_pools() {
    for end in ["cuDevicePrimaryCtxReset_v2(0)", "cuDevicePrimaryCtxRelease(0)"] {
        let out = run(
            &[],
            &format!(
                "void *pinned; CHECK(cuMemAllocHost_v2(&pinned, 8 * MIB)); allocate(100 * MIB); allocate_async(32 * MIB, 0);
                CHECK({end}); CUcontext first, second, third;
                CHECK(cuCtxCreate_v2(&first, 0, 0)); allocate(50 * MIB); CHECK(cuCtxDestroy_v2(first));
                CHECK(cuCtxCreate_v3(&second, NULL, 0, 0, 0)); allocate(10 * MIB); CHECK(cuMemAllocHost_v2(&pinned, 8 * MIB));
                CHECK(cuCtxCreate_v4(&third, NULL, 0, 0)); print_nvml(0);"
            ),
        );
        out.assert_matches_nvml();
        assert_eq!((out.part("allocations"), out.part("kernel_stacks")), (42 * MIB, 828 * MIB));
        assert_eq!(out.host("peak_pinned_bytes"), 8 * MIB);
    }
}

#[test]
fn pinned_and_managed_memory_have_lines_of_their_own() {
    let out = run(
        &[],
        "void *a, *b; CUdeviceptr managed; CHECK(cuMemHostAlloc(&a, 64 * MIB, 0)); CHECK(cuMemFreeHost(a));
        CHECK(cuMemAllocHost_v2(&b, 40 * MIB)); CHECK(cuMemHostRegister_v2(touch(30 * MIB), 30 * MIB, 0));
        CHECK(cuMemAllocManaged(&managed, GIB, 1)); CHECK(cuMemFree_v2(managed)); CHECK(cuMemAllocManaged(&managed, GIB, 1));",
    );
    assert_eq!((out.host("peak_pinned_bytes"), out.host("peak_managed_bytes"), out.peak()), (70 * MIB, GIB, CONTEXT));
    out.assert_says("managed 1.0 GiB whether its pages are in RAM or on the GPU is not visible");
}

#[test]
fn an_import_is_not_counted_twice() {
    let machine = Machine::default();
    let program = source(
        "int ends[2]; pipe(ends); CUipcMemHandle handle; CUdeviceptr at;
        pid_t child = IN_CHILD(read(ends[0], &handle, sizeof handle); use_gpu(0); CHECK(cuIpcOpenMemHandle_v2(&at, handle, 1)); check_pattern(at, GIB, 1));
        use_gpu(0); write_pattern(at = allocate(GIB), GIB, 1); CHECK(cuIpcGetMemHandle(&handle, at));
        write(ends[1], &handle, sizeof handle); expect_child_success(child);",
    );
    assert_eq!(Job::new(&machine, program.build(&machine)).finish().succeeded().job_peak(), 2 * CONTEXT + GIB);
}

#[test]
fn the_jobs_peak_is_of_one_instant() {
    let machine = Machine::default();
    let in_turn = source(
        "for (int i = 0; i < 4; i++) {
            pid_t child = IN_CHILD(use_gpu(0); allocate(GIB); if (i % 2) raise(SIGKILL));
            waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT);
        }",
    );
    let out = Job::new(&machine, in_turn.build(&machine)).finish().succeeded();
    assert_eq!((out.job_peak(), out.gpu_users().len()), (CONTEXT + GIB, 4));
}

#[test]
fn exec_frees_what_the_old_program_held() {
    let out =
        run(&[], r#"allocate(argc == 1 ? GIB : 2 * GIB); if (argc == 1) execl(argv[0], argv[0], "again", NULL);"#);
    assert_eq!((out.peak(), out.job_peak(), out.gpu_users().len()), (CONTEXT + 2 * GIB, CONTEXT + 2 * GIB, 1));
}

#[test]
fn many_threads_lose_nothing() {
    let machine = Machine::default();
    let churn = "void *churn(void *n) { use_gpu(0); for (int i = 0; i < 100; i++) {
        CHECK(cuMemFree_v2(allocate(1000 + (i + (long)n) % 3 * 2 * MIB))); CHECK(cuMemFreeAsync(allocate_async(MIB, 0), 0)); } return NULL; }";
    let program = with_functions(
        churn,
        "use_gpu(0); in_threads(64, churn); CHECK(cuCtxSynchronize()); allocate(8 * GIB); print_nvml(0);",
    );
    let out = Job::new(&machine, program.build(&machine)).finish().succeeded();
    out.assert_matches_nvml();
    assert_eq!((out.part("allocations"), bytes(&out.device()["allocation_count"])), (8 * GIB, 12_801));
}

#[test]
fn gpus_are_known_by_uuid_whatever_is_visible() {
    let machine = Machine::new([Gpu::h100(), Gpu::h100(), Gpu::h200()]);
    let program = source(
        "use_gpu(0); allocate(GIB); CUstream stream = new_stream(); allocate_async(2 * MIB, stream);
        use_gpu(1); allocate(2 * GIB); allocate_async(4 * MIB, stream);",
    );
    let out = Job::new(&machine, program.build(&machine)).env("CUDA_VISIBLE_DEVICES", "2,1").finish().succeeded();
    for (usage, (gpu, allocated)) in list(&out.gpu_users()[0]["devices"]).iter().zip([(1, 2 * GIB), (2, GIB + 6 * MIB)])
    {
        assert_eq!(
            (usage["uuid"].as_str().unwrap(), bytes(&usage["at_peak"]["allocations"])),
            (&*machine.gpus()[gpu].uuid, allocated)
        );
    }
    out.assert_says("GPU 2 NVIDIA H200");
}

/// Holds 200 MiB until NVML's figure has been compared with the hook's.
fn cross_checked(machine: &Machine) -> Outcome {
    let job = Job::new(
        machine,
        source("use_gpu(0); allocate(200 * MIB); wait_for_test(); CHECK(cuMemFree_v2(allocate(GIB)));").build(machine),
    )
    .start();
    job.wait_for_report(|report| {
        let usage = &report["processes"][0]["devices"][0];
        usage["nvml_difference_bytes"].is_number() && usage["peak_bytes"].as_u64() >= Some(CONTEXT + 200 * MIB)
    });
    job.finish().succeeded()
}

#[test]
fn what_only_nvml_sees_is_unattributed() {
    let out = cross_checked(Machine::default().hide_bytes_per_process(6 * MIB));
    assert_eq!((out.peak(), out.part("unattributed")), (CONTEXT + GIB + 206 * MIB, 6 * MIB));
    assert_eq!(out.job_peak(), out.peak());
}

#[test]
fn nvml_need_not_know_our_pids_or_exist() {
    assert_eq!(cross_checked(Machine::default().report_other_pids()).device()["nvml_difference_bytes"], 0);
    let out = run_on(Machine::default().remove_nvml(), &[], "allocate(GIB);");
    assert_eq!(out.peak(), CONTEXT + GIB);
    assert!(out.device()["nvml_difference_bytes"].is_null());
}

#[test]
fn an_unknown_ioctl_layout_leaves_the_overhead_unknown_and_says_so() {
    for layout in [IoctlLayout::Old, IoctlLayout::None] {
        let out = cross_checked(Machine::default().use_ioctl_layout(layout));
        assert_eq!((out.part("allocations"), out.part("unattributed")), (GIB + 200 * MIB, CONTEXT));
        assert!(out.device()["at_peak"]["context"].is_null() && out.device()["exact"] == false);
        out.assert_says("blocks cannot be read");
    }
}
