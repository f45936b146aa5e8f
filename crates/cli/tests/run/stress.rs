//! Many processes, long chains of them, and more than the tables hold.

use vramscope_fake_driver::{GIB, Machine};

use crate::job::*;

#[test]
fn a_long_exec_chain_is_one_process_with_its_highest_peak() {
    let body = r#"int step = argc > 1 ? atoi(argv[1]) : 0; char next[16]; sprintf(next, "%d", step + 1);
        if (step % 10 == 0) use_gpu(0), allocate(step == 100 ? 2 * GIB : GIB);
        if (step < 200) execl(argv[0], argv[0], next, NULL);"#;
    let machine = Machine::default();
    let out = Job::new(&machine, source(body).build(&machine)).flags(&["--limit", "3G"]).finish().succeeded();
    assert_eq!((out.peak(), out.job_peak(), list(&out.report["processes"]).len()), (CONTEXT + 2 * GIB, out.peak(), 1));
}

#[test]
fn threads_fork_and_exec_while_others_allocate() {
    let machine = Machine::default();
    let work = r#"void *work(void *n) { use_gpu(0); for (int i = 0; i < 6; i++) {
        CUdeviceptr at = allocate(64 * MIB);
        if ((long)n % 4 == 0) expect_child_success(IN_CHILD(alarm(60); munmap(map_at(at + MIB, MIB, 0), MIB); execlp("true", "true", NULL)));
        CHECK(cuMemFree_v2(at)); } return NULL; }"#;
    let program = with_functions(work, "use_gpu(0); in_threads(64, work); allocate(8 * GIB); print_nvml(0);");
    let out = Job::new(&machine, program.build(&machine)).flags(&["--slim"]).finish().succeeded();
    out.assert_matches_nvml();
    assert_eq!((out.part("allocations"), list(&out.report["processes"]).len()), (8 * GIB, 97));
}

const SHORT_CHILDREN: &str = "for (int i = 0; i < 4200; i++) waitpid(IN_CHILD(_exit(0)), NULL, 0);";

#[test]
fn of_more_processes_than_a_trace_lists_those_on_a_gpu_are_kept() {
    let machine = Machine::default();
    let program = source(&format!("expect_child_success(IN_CHILD(use_gpu(0); allocate(GIB))); {SHORT_CHILDREN}"));
    let out = Job::new(&machine, program.build(&machine)).finish();
    assert!(out.status.success() && list(&out.report["processes"]).len() < 4200);
    assert_eq!((out.peak(), out.job_peak()), (CONTEXT + GIB, CONTEXT + GIB));
}

#[test]
fn processes_that_find_the_table_full_run_and_are_reported_as_lost() {
    let machine = Machine::default();
    let program = source(&format!(
        "kill(getppid(), SIGSTOP); {SHORT_CHILDREN} pid_t last = IN_CHILD(use_gpu(0); allocate(GIB));
        int status; waitpid(last, &status, 0); kill(getppid(), SIGCONT); return status != 0;"
    ));
    let out = Job::new(&machine, program.build(&machine)).finish();
    assert!(out.status.success() && out.report["complete"] == false);
}

#[test]
fn a_run_inside_a_run_gets_the_figures_and_the_outer_one_says_that_it_lacks_them() {
    let machine = Machine::default();
    let program = source("use_gpu(0); allocate(GIB); return 3;").build(&machine);
    let words = ["run", "-o", "inner.trace", "--", program.to_str().unwrap()];
    let out = words.into_iter().fold(Job::new(&machine, VRAMSCOPE), Job::arg).finish();
    let inner = report_of(&machine.path().join("inner.trace")).unwrap();
    assert!(inner["complete"] == true && inner["devices"][0]["peak_bytes"] == CONTEXT + GIB);
    assert!(out.status.code() == Some(3) && out.report["complete"] == false);
}

#[test]
fn closed_standard_streams_cost_no_figure() {
    let machine = Machine::default();
    let program = source(r#"ASSERT(write(1, "x", 1) == -1); use_gpu(0); allocate(GIB);"#).build(&machine);
    assert_eq!(Job::new(&machine, program).after("exec <&- >&- 2>&-").finish().succeeded().peak(), CONTEXT + GIB);
}
