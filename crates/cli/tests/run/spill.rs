//! `--spill`, mostly for what is not paged and so goes to RAM for good. The fake driver's spilled memory takes no
//! RAM until it is written to.

use vramscope_fake_driver::{GIB, Gpu, MIB, Machine, Program};

use crate::job::*;

const ON_ONE_GIB: [&str; 3] = ["--limit", "1GiB", "--spill"];

#[test]
fn nothing_changes_while_everything_fits() {
    let out = run(&["--spill"], "allocate(40 * GIB); allocate_async(GIB, 0); print_nvml(0);");
    out.assert_matches_nvml();
    assert_eq!(spilled(&out), 0);
    assert!(!out.text.contains("spill"));
}

#[test]
fn one_allocation_larger_than_the_card_is_split() {
    for out in [
        run_scene(&ON_ONE_GIB, scene("spill/larger_than_the_card")),
        run_scene_on(
            &Machine::new([Gpu::with_usable(GIB)]),
            &["--spill", "--slim"],
            scene("spill/larger_than_the_card"),
        ),
    ] {
        out.assert_matches_nvml();
        assert_eq!(out.part("allocations"), 379 * MIB);
        assert_eq!(spilled(&out), 646 * MIB);
        assert!(out.finding_kinds().is_empty());
        assert_eq!(out.device()["allocation_count"], 2);
        out.assert_says("vramscope: the GPU is full; spilling to RAM");
        out.assert_says("Spilled to RAM 646 MiB allocate_async (");
    }
}

#[test]
fn every_kind_spills_and_is_freed() {
    // The pitched allocation is paged, and has the one frame that the GPU can spare.
    assert_eq!(spilled(&run_scene(&ON_ONE_GIB, scene("spill/every_kind"))), (64 + 32) * MIB);
}

#[test]
fn small_allocations_stay_on_the_gpu_first_and_then_share_their_blocks() {
    let out = run_scene(&ON_ONE_GIB, scene("spill/small_allocations"));
    assert_eq!(out.peak(), GIB - 64 * MIB);
    assert_eq!(spilled(&out), 36 * MIB);
}

#[test]
fn a_stream_ordered_free_waits_for_its_stream_without_blocking() {
    assert_eq!(spilled(&run_scene(&ON_ONE_GIB, scene("spill/stream_ordered_free"))), 128 * MIB);
}

#[test]
fn a_capture_survives_spilling_and_freeing() {
    // The pool's allocation is reused. The plain ones are paged, in whole frames.
    assert_eq!(spilled(&run_scene(&ON_ONE_GIB, scene("spill/capture"))), (64 + 7 * 20) * MIB);
}

#[test]
fn a_reset_frees_what_its_context_spilled() {
    let out = run(
        &ON_ONE_GIB,
        "for (int i = 0; i < 3; i++) { allocate(GIB); CHECK(cuDevicePrimaryCtxReset_v2(0)); use_gpu(0); }",
    );
    assert_eq!(spilled(&out), 640 * MIB);
}

#[test]
fn threads_spill_side_by_side() {
    let machine = Machine::default();
    let program = scene("spill/threads").build(&machine);
    let out = Job::new(&machine, program).flags(&ON_ONE_GIB).finish().succeeded();
    assert!(out.peak() <= GIB);
    assert!(spilled(&out) > 0);
    assert_eq!(out.device()["allocation_count"], 181);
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
    assert_eq!(out.peak(), CONTEXT);
    assert_eq!(spilled(&out), 0);
}

#[test]
fn communication_buffers_are_not_spilled() {
    let machine = Machine::default();
    let nccl = "CUresult buffer(size_t bytes) { CUdeviceptr at; return cuMemAlloc_v2(&at, bytes); }";
    let program =
        scene("spill/communication_buffers").arg(Program::new("libnccl.so.2", nccl).shared_library().build(&machine));
    assert_eq!(spilled(&Job::new(&machine, program.build(&machine)).flags(&ON_ONE_GIB).finish().succeeded()), 0);
}

#[test]
fn the_report_says_what_cannot_work() {
    let out = run(
        &ON_ONE_GIB,
        "fill_the_gpu(); for (int i = 0; i < 40; i++) allocate(2 * MIB);
         CUipcMemHandle handle; ASSERT(cuIpcGetMemHandle(&handle, allocate(2 * MIB)));",
    );
    out.assert_says("tried to share memory with another process");
    let out =
        run_on(Machine::default().refuse_host_numa(), &ON_ONE_GIB, "allocate(506 * MIB); ASSERT(try_allocate(GIB));");
    out.assert_says("vramscope: this driver cannot back device addresses with host memory");
}

#[test]
fn reused_ram_is_charged_to_its_new_owner() {
    let machine = Machine::default();
    let out = Job::new(&machine, scene("spill/new_owner").build(&machine)).flags(&ON_ONE_GIB).finish().succeeded();
    let owners = list(&out.device()["spilled_holders"]).iter().map(|holder| &holder["stack"][1]["function"]);
    assert_eq!(owners.collect::<Vec<_>>(), ["second"]);
    assert_eq!(spilled(&out), 128 * MIB);
}
