//! What a program may lawfully do, and an interposer can turn into a hang, a crash or a wrong figure.
//!
//! A program that hangs is ended by its `alarm`.

use vramscope_fake_driver::{GIB, MIB, Machine, Program};

use crate::job::*;

/// `/proc/self` goes blank when the main thread ends, though the process goes on.
#[test]
fn the_main_thread_may_end_first() {
    let machine = Machine::default();
    let job = Job::new(&machine, scene("hazards/main_thread_ends").build(&machine)).flags(&["--slim"]).start();
    job.wait_for_report(|report| report["processes"][0]["devices"][0]["nvml_difference_bytes"] == 0);
    let out = job.finish().succeeded();
    assert!(out.host("peak_resident_bytes") >= 50 * MIB);
    assert_eq!(out.report["host"]["exact"], true);
    assert_eq!(out.device()["holders"][0]["stack"][1]["function"], "rest");
}

/// Allocators and runtimes do this. A library that starts before the hook has its handler run after the hook's.
#[test]
fn a_library_may_wait_in_its_fork_handler_for_a_thread_that_allocates() {
    let machine = Machine::default();
    let library = Program::new("libguarded.so", include_str!("c/hazards/fork_handler_library.c"))
        .shared_library()
        .unlinked()
        .build(&machine);
    let program = scene("hazards/fork_handler").arg(library).build(&machine);
    for flags in [&[][..], &["--slim"]] {
        Job::new(&machine, &program).flags(flags).finish().succeeded();
    }
}

/// As when Python code lists the loaded libraries, and waits there for the GIL.
#[test]
fn a_thread_may_wait_inside_the_linker_for_one_that_allocates() {
    let machine = Machine::default();

    let job = Job::new(&machine, scene("hazards/inside_the_linker").build(&machine)).arg(plugin(&machine, "first"));
    assert_eq!(job.finish().succeeded().device()["holders"][0]["frame"]["function"], "first");
}

#[test]
fn a_thread_with_a_small_stack_may_use_the_driver() {
    let machine = Machine::default();
    let program = Program::new("small", include_str!("c/small_stack.c")).arg("-Wl,-z,now").build(&machine);
    for flags in [&[][..], &["--limit", "1G"], &["--limit", "1G", "--spill", "--slim"]] {
        Job::new(&machine, &program).flags(flags).finish().succeeded();
    }
}

/// The hook's own `malloc` stands for any instant at which a signal finds the thread inside the hook.
#[test]
fn a_signal_handler_may_free_memory_and_exit() {
    let machine = Machine::default();
    let out = Job::new(&machine, scene("hazards/signal_handler").build(&machine)).finish();
    assert_eq!(out.status.code(), Some(0));
    assert_eq!(out.peak(), CONTEXT + 2 * GIB);
}

#[test]
fn a_mapping_call_is_no_cancellation_point() {
    let machine = Machine::default();
    let program = scene("hazards/cancelled_mappers");
    Job::new(&machine, program.unlinked().build(&machine)).flags(&["--slim"]).finish().succeeded();
}

#[test]
fn a_child_that_is_never_waited_for_is_listed_once() {
    let machine = Machine::default();
    let program = source("waitid(P_PID, IN_CHILD(_exit(0)), &(siginfo_t){0}, WEXITED | WNOWAIT); usleep(500000);");
    let out = Job::new(&machine, program.unlinked().build(&machine)).finish().succeeded();
    assert_eq!(list(&out.report["processes"]).len(), 2);
}

/// The collector sees each child with its parent's mappings, and is stopped while it runs its own program.
#[test]
fn a_gpu_programs_children_are_not_taken_for_gpu_programs() {
    for start in ["-DSTART=fork", "-DSTART=vfork"] {
        assert_eq!(run_scene(&[], scene("hazards/child_of_gpu_program").arg(start)).gpu_users().len(), 1);
    }
}

fn plugin(machine: &Machine, name: &str) -> std::path::PathBuf {
    Program::new(&format!("lib{name}.so"), include_str!("c/hazards/plugin.c"))
        .arg(format!("-DNAME={name}"))
        .shared_library()
        .build(machine)
}

#[test]
fn libraries_that_take_turns_at_one_address_keep_their_names_and_their_sites() {
    let machine = Machine::default();
    let job = Job::new(&machine, scene("hazards/libraries_in_turn").build(&machine));
    let out = job.arg(plugin(&machine, "first")).arg(plugin(&machine, "other")).finish().succeeded();
    let named = |name: &str| list(&out.device()["holders"]).iter().find(|holder| holder["frame"]["function"] == name);
    assert_eq!(["first", "other"].map(|name| bytes(&named(name).unwrap()["bytes"])), [400 * MIB, 800 * MIB]);
    let trace = vramscope_trace::read(std::fs::File::open(machine.path().join("job.trace")).unwrap()).unwrap();
    assert!(!trace.holders.lists.is_empty());
    assert!(trace.holders.lists.iter().all(|list| list.holders.len() < 10));
}

#[test]
fn a_library_loaded_by_a_relative_path_is_named_after_a_change_of_folder() {
    let machine = Machine::default();
    plugin(&machine, "first");
    let body = r#"void *plugin = dlopen("programs/libfirst.so", RTLD_NOW); CHECK(chdir("/"));
        ((CUdeviceptr (*)(size_t))dlsym(plugin, "work"))(GIB);"#;
    assert_eq!(run_on(&machine, &[], body).device()["holders"][0]["frame"]["function"], "first");
}

#[test]
fn idle_spilled_pool_memory_makes_way_for_a_physical_allocation() {
    let body = "keep_pools_from_paging();
        CHECK(cuMemFreeAsync(allocate_async(GIB, 0), 0)); CHECK(cuCtxSynchronize());
        map_physical(300 * MIB, &(CUmemGenericAllocationHandle){0});";
    assert_eq!(run(&["--limit", "1GiB", "--spill"], body).device()["peak_spilled_bytes"], 646 * MIB);
}
