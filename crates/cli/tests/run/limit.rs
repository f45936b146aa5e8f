//! `--limit`.

use vramscope_fake_driver::{GIB, Gpu, IoctlLayout, MIB, Machine};

use crate::job::*;

const TWO_GIB: [&str; 2] = ["--limit", "2GiB"];

#[test]
fn the_card_seems_to_be_that_size() {
    let out = run(
        &TWO_GIB,
        r#"size_t available, total; CHECK(cuDeviceTotalMem_v2(&total, 0)); EXPECT(total, 2 * GIB);
        CHECK(cuMemGetInfo_v2(&available, &total)); EXPECT(total, 2 * GIB); EXPECT(available, 1530 * MIB);
        void *device; uint64_t memory[3]; SCENE_NVML("nvmlInit_v2"); SCENE_NVML("nvmlDeviceGetHandleByIndex_v2", 0, &device);
        SCENE_NVML("nvmlDeviceGetMemoryInfo", device, memory); EXPECT(memory[0], 2 * GIB); EXPECT(memory[1], 1530 * MIB);
        EXPECT(try_allocate(1531 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
        CUdeviceptr at = allocate(1530 * MIB); EXPECT(free_bytes(), 0); CHECK(cuMemFree_v2(at)); allocate(1530 * MIB);"#,
    );
    assert_eq!(out.peak(), 2 * GIB);
    out.assert_says("of a 2.0 GiB limit");
}

#[test]
fn every_kind_of_request_fails_as_on_a_full_card() {
    let machine = Machine::default();
    for request in [
        "allocate(2 * GIB);",
        "allocate_async(2 * GIB, 0);",
        "map_physical(2 * GIB, &(CUmemGenericAllocationHandle){0});",
    ] {
        let out = attempt_on(&machine, &TWO_GIB, request);
        out.assert_says("is 2, expected 0");
        out.assert_out_of_memory("limit", "fatal");
    }
    attempt_on(&machine, &["--limit", "500MiB"], "").assert_out_of_memory("limit", "fatal");
    let launch = r#"CHECK(launch(load_kernel("deep", 16 * KIB, 1, false), 0));"#;
    attempt_on(&machine, &TWO_GIB, launch).assert_out_of_memory("kernel_stacks", "fatal");
}

#[test]
fn the_tree_shares_it_and_a_dead_process_gives_its_share_back() {
    let machine = Machine::default();
    let program = source(
        "int ends[2]; char byte; pipe(ends);
        pid_t child = IN_CHILD(use_gpu(0); allocate(GIB); write(ends[1], &byte, 1); pause());
        read(ends[0], &byte, 1); use_gpu(0); EXPECT(try_allocate(2 * GIB), CUDA_ERROR_OUT_OF_MEMORY);
        kill(getppid(), SIGSTOP); kill(child, SIGKILL); waitpid(child, NULL, 0);
        CUresult result = try_allocate(2 * GIB); kill(getppid(), SIGCONT); CHECK(result);",
    );
    assert_eq!(
        Job::new(&machine, program.build(&machine)).flags(&["--limit", "3G"]).finish().succeeded().job_peak(),
        CONTEXT + 2 * GIB
    );
}

#[test]
fn racing_processes_never_pass_it_and_each_gpu_has_its_own() {
    let machine = Machine::new([Gpu::h100(), Gpu::h100()]);
    let program = source(
        "for (int i = 0; i < 4; i++) IN_CHILD(use_gpu(i % 2); usleep(200000); while (!try_allocate(2 * MIB)) continue; usleep(200000));
        while (wait(NULL) > 0) continue;",
    );
    let out = Job::new(&machine, program.build(&machine)).flags(&TWO_GIB).finish().succeeded();
    let peaks: Vec<u64> = list(&out.report["devices"]).iter().map(|device| bytes(&device["peak_bytes"])).collect();
    assert!(peaks.len() == 2 && peaks.iter().all(|peak| (2 * GIB - 4 * MIB..=2 * GIB).contains(peak)), "{peaks:?}");
}

#[test]
fn it_holds_for_allocations_where_the_drivers_blocks_cannot_be_seen() {
    let out = attempt_on(
        Machine::default().use_ioctl_layout(IoctlLayout::None),
        &TWO_GIB,
        "allocate(GIB); allocate(GIB); allocate(MIB);",
    );
    assert_eq!(out.assert_out_of_memory("limit", "fatal")["requested_bytes"], MIB);
}

#[test]
fn managed_memory_escapes_it_and_the_report_says_so() {
    run(&TWO_GIB, "CUdeviceptr at; CHECK(cuMemAllocManaged(&at, 4 * GIB, 1));")
        .assert_says("managed memory, which escapes --limit");
}
