//! What moves and what does not, and what the report says of it.

use vramscope_fake_driver::{GIB, Gpu, IoctlLayout, MIB, Machine};

use super::scenes::*;
use crate::job::*;

const TWO_ROUNDS: &str = "make_buffers(allocate); churn(0); print_figure(\"in_ram\", BYTES_USED_IN_RAM(churn(0)));
                          check_buffers(); print_figure(\"ram\", counts().peak_host_block_bytes); print_nvml(0);";

#[test]
fn data_that_is_reread_is_on_the_gpu_when_its_kernel_runs() {
    let on_small_card = Scene::doing(TWO_ROUNDS).under(100 * GIB).run_on(&Machine::new([Gpu::with_usable(GIB)]));
    for out in [Scene::doing(TWO_ROUNDS).run(), on_small_card] {
        assert_eq!(out.figure("in_ram"), 0);
        assert!((4 * SIZE..=16 * SIZE).contains(&moved_in(&out)));
        assert_eq!(paging(&out)["moved_out_bytes"], moved_in(&out));
        out.assert_matches_nvml();
        assert!(out.peak() <= GIB);
        assert_eq!(spilled(&out), out.figure("ram"));
        assert_eq!(out.finding_kinds(), [""; 0]);
    }
}

#[test]
fn the_report_names_the_line_that_made_data_move() {
    let work = "make_buffers(allocate);
                for (int i = 0; i < 4; i++) CHECK(LAUNCH_WITH(scan_kernel, 0, &(Operands){buffers[7], SIZE, OFTEN}));";
    let out = Scene::doing(work).run();
    let line = list(&paging(&out)["lines"]).iter().find(|line| line["frame"]["function"] == "main").unwrap();
    assert_eq!(line["frame"]["line"], 2);
    assert_eq!(line["moved_bytes"], 2 * SIZE);
    out.assert_says("100 MiB moved to the GPU");
    let holders = list(&out.device()["spilled_holders"]).iter();
    assert_eq!(holders.map(|holder| bytes(&holder["bytes"])).sum::<u64>(), spilled(&out));
}

#[test]
fn paging_stops_at_the_size_that_the_report_gives() {
    let idle_cache_first = format!("tensor_freed(new_tensor(3 * SIZE), 3 * SIZE); scan(0, 0, 0); {TWO_ROUNDS}");
    for work in [TWO_ROUNDS, &idle_cache_first] {
        let fits_in = bytes(&paging(&Scene::doing(work).run())["fits_in_bytes"]);
        assert_eq!(spilled(&Scene::doing(work).under(fits_in).run()), 0);
        assert!(spilled(&Scene::doing(work).under(fits_in - 2 * CHUNK).run()) > 0);
    }
}

#[test]
fn a_job_that_fits_is_never_stopped() {
    let out = Scene::doing(TWO_ROUNDS).under(2 * GIB).run();
    out.assert_matches_nvml();
    assert_eq!(out.part("allocations"), 8 * SIZE);
    assert_eq!(paging(&out)["stop_count"], 0);
    assert!(!out.text.contains("Paging") && !out.text.contains("spill"));
}

#[test]
fn launches_are_not_read_until_the_gpu_is_half_full() {
    let code = r#"static bool was_read;
        static void note_reading(void) { was_read = true; }
        int main(void) {
            start();
            CHECK(fakeSetCallback("cuFuncGetParamInfo", note_reading));
            paint(allocate(SIZE), SIZE, 0); ASSERT(!was_read);
            paint(allocate(2 * SIZE), 2 * SIZE, 1); ASSERT(was_read);
        }"#;
    assert_eq!(spilled(&Scene::of(code).run()), 0);
}

#[test]
fn a_job_that_outgrows_the_card_late_is_paged_too() {
    let work = format!(
        "CUdeviceptr over_half = allocate(3 * SIZE); for (int i = 0; i < 12000; i++) scan(0, 0, 0);
         CHECK(cuMemFree_v2(over_half)); {TWO_ROUNDS}"
    );
    assert_eq!(Scene::doing(&work).run().figure("in_ram"), 0);
}

#[test]
fn data_that_is_read_once_or_hardly_at_all_stays_put() {
    for bytes_read in ["SIZE", "KIB"] {
        let work =
            format!("make_buffers(allocate); for (int i = 0; i < 200; i++) scan(buffers[i % COUNT], {bytes_read}, 1);");
        assert_eq!(moved_in(&Scene::doing(&work).run()), 0, "{bytes_read}");
    }
}

#[test]
fn parameters_in_one_buffer_are_read_too() {
    let launch = "Operands given = {buffers[COUNT - 1], SIZE, OFTEN};
                  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &(size_t){sizeof given}, CU_LAUNCH_PARAM_BUFFER_POINTER,
                                   &given, CU_LAUNCH_PARAM_END};
                  for (int i = 0; i < 4; i++) CHECK(cuLaunchKernel(scan_kernel, 1, 1, 1, 1, 1, 1, 0, 0, NULL, extra));";
    assert_eq!(moved_in(&Scene::doing(&format!("make_buffers(allocate); {launch}")).run()), SIZE);
}

/// The driver copies parameters as bytes, so a program need not align its own copy.
#[test]
fn parameters_at_an_odd_address_are_read_too() {
    let launch = "_Alignas(8) char packed[1 + sizeof(Operands)];
                  memcpy(packed + 1, &(Operands){buffers[COUNT - 1], SIZE, OFTEN}, sizeof(Operands));
                  for (int i = 0; i < 4; i++) CHECK(LAUNCH_WITH(scan_kernel, 0, packed + 1));";
    assert_eq!(moved_in(&Scene::doing(&format!("make_buffers(allocate); {launch}")).run()), SIZE);
}

#[test]
fn freed_room_is_taken_up() {
    let work = "make_buffers(allocate); for (int i = 0; i < 4; i++) CHECK(cuMemFree_v2(buffers[i]));
                for (int i = 0; i < 16; i++) scan(buffers[4 + i % 4], SIZE, OFTEN);
                EXPECT(BYTES_USED_IN_RAM(for (int i = 4; i < COUNT; i++) scan(buffers[i], SIZE, 1)), 0);";
    assert_eq!(paging(&Scene::doing(work).run())["moved_out_bytes"], 0);
}

#[test]
fn frames_make_way_for_what_cannot_be_paged() {
    let needs = [
        "CHECK(launch(load_kernel(\"large\", 0, 200 * MIB, false), 0));",
        "CHECK(launch(load_kernel(\"deep\", 1792, 0, false), 0));",
        "for (int i = 0; i < 100; i++) allocate(2 * MIB);",
        "map_physical(200 * MIB, &(CUmemGenericAllocationHandle){0});",
    ];
    for need in needs {
        let out = Scene::doing(&format!("make_buffers(allocate); {need} churn(0); check_buffers();")).run();
        assert!(out.peak() <= GIB);
        assert_eq!(paging(&out)["unpaged_count"], 0, "{need}");
        assert!(!out.finding_kinds().contains(&"out_of_memory"), "{need}");
    }
}

#[test]
fn no_frames_are_given_up_for_what_cannot_fit() {
    let work =
        "make_buffers(allocate); EXPECT(launch(load_kernel(\"huge\", 0, GIB, false), 0), CUDA_ERROR_OUT_OF_MEMORY);";
    let out = Scene::doing(work).run();
    assert_eq!(paging(&out)["moved_out_bytes"], 0);
    assert_eq!(out.finding("out_of_memory")["cause"], "limit");
}

#[test]
fn an_old_driver_moves_nothing_and_the_report_says_so() {
    let out = Scene::doing(TWO_ROUNDS).run_on(Machine::default().old_driver());
    assert_eq!(moved_in(&out), 0);
    assert_eq!(paging(&out)["driver_is_too_old"], true);
    assert!(spilled(&out) >= 380 * MIB);
}

#[test]
fn an_old_driver_gets_more_headroom_as_no_frame_can_make_way_later() {
    let machine = Machine::default();
    machine.old_driver().set("cuda_version", 12040);
    let work = "make_buffers(allocate); CHECK(launch(load_kernel(\"large\", 0, 120 * MIB, false), 0));";
    let fits_in = bytes(&paging(&Scene::doing(work).run_on(&machine))["fits_in_bytes"]);
    assert_eq!(spilled(&Scene::doing(work).under(fits_in).run_on(&machine)), 0);
}

#[test]
fn a_driver_whose_blocks_cannot_be_seen_gets_plain_spilling() {
    let out = Scene::doing(TWO_ROUNDS).under(512 * MIB).run_on(Machine::default().use_ioctl_layout(IoctlLayout::None));
    assert_eq!(moved_in(&out), 0);
    assert!(bytes(&paging(&out)["unpaged_count"]) > 0);
}

/// Nothing says which data such a graph uses, so what it loses in RAM cannot be estimated.
#[test]
fn the_report_owns_up_to_graphs_that_were_built_node_by_node() {
    let work = "CUgraph graph; CUgraphExec executable;
                CHECK(cuGraphCreate(&graph, 0)); CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
                paint(allocate(SIZE), SIZE, 0); CHECK(cuGraphLaunch(executable, 0));
                make_buffers(allocate); for (int i = 0; i < 3; i++) CHECK(cuGraphLaunch(executable, 0));";
    let out = Scene::doing(work).run();
    assert_eq!(paging(&out)["unseen_graph_count"], 3);
    out.assert_says("3 launches of CUDA graphs");
}

#[test]
fn fills_and_copies_within_the_gpu_count_as_time_lost_if_their_data_is_in_ram() {
    let slowed_ms = |work: &str| {
        let work = format!(
            "for (int i = 0; i < COUNT; i++) buffers[i] = allocate(SIZE);
             CUdeviceptr on_gpu = buffers[0], in_ram = buffers[COUNT - 1]; (void)on_gpu, (void)in_ram; {work}"
        );
        bytes(&paging(&Scene::doing(&work).run())["slowed_ms"])
    };
    // 100 MiB take 2 ms at the link's assumed speed.
    assert!((2..=3).contains(&slowed_ms("CHECK(cuMemsetD8_v2(in_ram, 1, SIZE));")));
    assert!((2..=3).contains(&slowed_ms("CHECK(cuMemcpyDtoD_v2(on_gpu, in_ram, SIZE));")));
    assert_eq!(slowed_ms("CHECK(cuMemsetD8_v2(on_gpu, 1, SIZE));"), 0);
    assert_eq!(slowed_ms("CHECK(cuMemcpyDtoH_v2(malloc(SIZE), in_ram, SIZE));"), 0);
}
