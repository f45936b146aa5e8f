//! Whatever could go wrong while memory moves. `tests/system/paging-mutations.sh` checks that these tests notice.

use vramscope_fake_driver::{Gpu, Machine, Schedule};

use super::scenes::*;
use crate::job::*;

fn with_late_work() -> Machine {
    let machine = Machine::default();
    machine.schedule(Schedule::LATE_WORK | Schedule::RUN_AT_UNMAP, 0);
    machine
}

#[test]
fn queued_kernels_with_hidden_pointers_finish_before_anything_moves() {
    let work = "make_buffers(allocate); CUstream first = new_stream(), second = new_stream(); churn(0);
                for (int i = 0; i < 2 * COUNT; i++) {
                    CHECK(cuCtxSynchronize());
                    for (int other = 1; other < COUNT; other++) bump_hidden((i + other) % COUNT, first);
                    for (int times = 0; times < 3; times++) bump(i % COUNT, second);
                }
                check_buffers();";
    assert!(moved_in(&Scene::doing(work).run_on(&with_late_work())) >= 8 * SIZE);
}

#[test]
fn copies_are_in_order_and_finished_before_work_goes_on() {
    // The allocation makes data go out with none coming in, and the free the other way round.
    let work = "make_buffers(allocate); churn(0); churn(0);
                CUdeviceptr extra = allocate_async(2 * SIZE, 0); paint(extra, 2 * SIZE, 20); check_buffers();
                CHECK(cuMemFreeAsync(extra, 0)); churn(0); check_buffers();";
    for late in [Schedule::LATE_UPLOADS, Schedule::LATE_DOWNLOADS] {
        assert!(moved_in(&Scene::doing(work).run_on(Machine::default().schedule(late, 0))) >= 8 * SIZE);
    }
    for seed in 0..2 {
        assert!(moved_in(&Scene::doing(work).run_on(Machine::default().schedule(Schedule::BY_CHANCE, seed))) > 0);
    }
}

#[test]
fn a_kernel_that_waits_for_a_later_one_does_not_hang() {
    assert!(bytes(&paging(&Scene::named("waiting_kernel").run())["missed_stop_count"]) > 0);
}

#[test]
fn nothing_moves_while_another_thread_is_inside_a_launch() {
    assert!(bytes(&paging(&Scene::named("thread_in_a_launch").run())["missed_stop_count"]) > 0);
}

#[test]
fn nothing_moves_while_another_thread_is_inside_a_question() {
    assert!(bytes(&paging(&Scene::named("thread_in_a_question").run())["missed_stop_count"]) > 0);
}

#[test]
fn every_kind_of_work_is_held_during_a_stop() {
    for kind in ["launch", "copy", "fill", "word", "graph", "question"] {
        assert!(moved_in(&Scene::named("work_during_a_stop").define(&format!("WORK=by_{kind}")).run()) > 0);
    }
}

#[test]
fn the_first_stop_waits_for_a_launch_that_took_no_lock() {
    assert!(bytes(&paging(&Scene::named("first_stop_and_a_launch").run())["missed_stop_count"]) > 0);
}

#[test]
fn the_first_stop_holds_work_back() {
    assert!(bytes(&paging(&Scene::named("launch_during_the_first_stop").run())["moved_out_bytes"]) >= SIZE);
}

#[test]
fn a_capture_is_not_spoiled_and_its_graph_gets_its_data() {
    assert!(bytes(&paging(&Scene::named("capture").run())["missed_stop_count"]) > 0);
}

#[test]
fn a_capture_that_is_just_beginning_is_not_spoiled() {
    assert!(bytes(&paging(&Scene::named("capture_begins").run())["missed_stop_count"]) > 0);
}

#[test]
fn a_free_waits_for_the_work_that_uses_it() {
    let work =
        "CUdeviceptr at = allocate(SIZE); paint(at, SIZE, 0); CHECK(cuMemFree_v2(at)); CHECK(cuCtxSynchronize());";
    assert_eq!(Scene::doing(work).run_on(&with_late_work()).part("allocations"), SIZE);
    assert_eq!(Scene::doing(work).run_on(with_late_work().old_driver()).part("allocations"), SIZE);
}

#[test]
fn a_peers_kernels_finish_before_anything_moves() {
    assert!(moved_in(&Scene::named("peer").run_on(&Machine::new([Gpu::h100(), Gpu::h100()]))) > 0);
}

#[test]
fn a_refusal_by_the_driver_loses_no_data() {
    for call in ["cuMemAddressReserve", "cuMemCreate", "cuMemMap", "cuMemSetAccess", "cuMemcpyAsync"] {
        let out = Scene::named("refusals").define(&format!("FAILING=\"{call}\"")).run();
        // Only a chunk that cannot be mapped must keep kernels from running.
        assert_eq!(out.figure("refused") > 0, matches!(call, "cuMemMap" | "cuMemSetAccess"), "{call}");
    }
}

#[test]
fn an_unloaded_kernels_parameters_are_forgotten() {
    assert!(Scene::named("reused_kernel_handle").attempt_on(&Machine::default()).status.success());
}

#[test]
fn paging_goes_on_in_a_new_context() {
    let work = "for (int round = 0; round < 3; round++) {
                    memset(bumps, 0, sizeof bumps);
                    make_buffers(allocate); churn(0); EXPECT(BYTES_USED_IN_RAM(churn(0)), 0); check_buffers();
                    CHECK(cuMemFreeAsync(allocate_async(SIZE, 0), 0)); scan(buffers[0], SIZE, 1);
                    CHECK(cuCtxSynchronize()); CHECK(cuDevicePrimaryCtxReset_v2(0));
                    EXPECT(counts().host_block_bytes, 0); EXPECT(nvml_bytes(0), 0);
                    start();
                }";
    assert!(moved_in(&Scene::doing(work).run()) >= 12 * SIZE);
}

#[test]
fn a_kernels_fault_reaches_the_program_as_usual() {
    let work = "make_buffers(allocate); churn(0); CHECK(fakeLaunchFault(0));
                for (int i = 0; i < COUNT; i++)
                    EXPECT(try_launch(bump_kernel, 0, buffers[i], SIZE, 0), CUDA_ERROR_ILLEGAL_ADDRESS);
                EXPECT(cuMemFree_v2(buffers[0]), CUDA_ERROR_ILLEGAL_ADDRESS);
                EXPECT(try_allocate(SIZE), CUDA_ERROR_ILLEGAL_ADDRESS);";
    assert_eq!(Scene::doing(work).run().finding_kinds(), [""; 0]);
}

#[test]
fn one_long_kernel_does_not_end_paging() {
    assert_eq!(Scene::named("long_kernel").run().figure("in_ram"), 0);
}

#[test]
fn a_capture_ends_with_its_context() {
    let work = format!(
        "{BEGIN_CAPTURE} (void)graph; CHECK(cuDevicePrimaryCtxReset_v2(0)); start();
         CHECK(cuMemFree_v2(allocate(3 * SIZE))); print_nvml(0);"
    );
    assert_eq!(Scene::doing(&work).run().figure("nvml"), CONTEXT);
}

#[test]
fn a_free_that_was_put_off_is_made_with_the_next_one() {
    let work = format!(
        "CUdeviceptr at = allocate(3 * SIZE); {BEGIN_CAPTURE} CHECK(cuMemFree_v2(at));
         CHECK(cuStreamEndCapture(stream, &graph)); CHECK(cuMemFree_v2(allocate(SIZE))); print_nvml(0);"
    );
    assert_eq!(Scene::doing(&work).run_on(Machine::default().old_driver()).figure("nvml"), CONTEXT);
}
