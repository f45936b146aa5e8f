//! Every route to the driver, and the routes that escape.

use vramscope_fake_driver::{GIB, MIB, Machine, Program};

use crate::job::*;

#[test]
fn every_lookup_reaches_a_wrapper_with_the_right_signature() {
    let machine = Machine::default();
    let program = source(
        r#"use_gpu(0); CUdeviceptr at; CUcontext context; __typeof__(&cuMemAlloc_v2) plain; __typeof__(&cuMemAllocAsync) pooled;
        allocate(2 * MIB);
        CHECK(DLSYM(cuGetProcAddress)("cuMemAlloc", (void **)&plain, 3020, 0)); CHECK(plain(&at, 4 * MIB));
        plain = proc_address("cuMemAlloc", 12000, 0); CHECK(plain(&at, 8 * MIB));
        pooled = proc_address("cuMemAllocAsync", 11020, CU_GET_PROC_ADDRESS_LEGACY_STREAM); CHECK(pooled(&at, 16 * MIB, 0));
        ASSERT(pooled != proc_address("cuMemAllocAsync", 11020, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM));
        pooled = proc_address("cuMemAllocAsync", 11020, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM); CHECK(pooled(&at, 32 * MIB, 0));
        CHECK(((__typeof__(&cuCtxCreate_v2))proc_address("cuCtxCreate", 3020, 0))(&context, 0, 0));
        CHECK(((__typeof__(&cuCtxCreate_v3))proc_address("cuCtxCreate", 11040, 0))(&context, NULL, 0, 0, 0));
        DLSYM(cuGetProcAddress_v2)("", (void **)&plain, 0, 0, NULL); print_nvml(0);"#,
    );
    let out = Job::new(&machine, program.unlinked().build(&machine)).finish().succeeded();
    out.assert_matches_nvml();
    assert_eq!((out.part("allocations"), out.part("kernel_stacks")), (62 * MIB, 3 * 414 * MIB));
}

fn plugin(machine: &Machine) -> std::path::PathBuf {
    Program::new("libplugin.so", "void work(void) { use_gpu(0); allocate(GIB); }").shared_library().build(machine)
}

#[test]
fn a_private_library_that_links_the_driver_is_followed_and_can_be_closed() {
    let machine = Machine::default();
    let host = source(
        r#"void *plugin = dlopen(argv[1], RTLD_NOW); ((void (*)(void))dlsym(plugin, "work"))(); EXPECT(dlclose(plugin), 0);"#,
    );
    let out = Job::new(&machine, host.unlinked().build(&machine)).arg(plugin(&machine)).finish().succeeded();
    assert_eq!(out.part("allocations"), GIB);
    assert_eq!(out.device()["holders"][0]["library"], "libplugin.so");
}

#[test]
fn a_constructor_that_runs_before_the_hooks_is_followed() {
    let machine = Machine::default();
    let early = "__attribute__((constructor)) static void early(void) { use_gpu(0); allocate(GIB); }";
    let library = Program::new("libearly.so", early).shared_library().build(&machine);
    let program = source("").arg("-Wl,--no-as-needed").arg(library).build(&machine);
    assert_eq!(Job::new(&machine, program).finish().succeeded().part("allocations"), GIB);
}

#[test]
fn the_hooks_exports_are_not_mistaken_for_a_driver() {
    let machine = Machine::default();
    let program = source(
        r#"void *scopes[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW)};
        for (int i = 0; i < 3; i++) ASSERT(!dlsym(scopes[i], "cuInit") && dlerror());
        ASSERT(DLSYM(cuMemAlloc_v2) && !dlerror());"#,
    );
    Job::new(&machine, program.unlinked().build(&machine)).finish().succeeded();
}

#[test]
fn the_users_own_preload_still_works() {
    let machine = Machine::default();
    let wrapper = r#"
        CUresult cuMemAlloc_v2(CUdeviceptr *at, size_t bytes) {
            print_figure("wrapped", bytes);
            return ((__typeof__(&cuMemAlloc_v2))dlsym(RTLD_NEXT, "cuMemAlloc_v2"))(at, bytes);
        }
        int atoi(const char *text) { return 1 + ((int (*)(const char *))dlsym(RTLD_NEXT, "atoi"))(text); }"#;
    let preload = Program::new("libwrapper.so", wrapper).shared_library().unlinked().build(&machine);
    let program = source(r#"use_gpu(0); allocate(GIB); EXPECT(atoi(argv[1]), 42);"#).build(&machine);
    let out = Job::new(&machine, program).arg("41").env("LD_PRELOAD", preload).finish().succeeded();
    assert_eq!(
        (out.figure("wrapped"), out.part("allocations"), bytes(&out.device()["allocation_count"])),
        (GIB, GIB, 1)
    );
}

#[test]
fn children_are_followed_through_fork_exec_and_spawn() {
    let machine = Machine::default();
    let program = with_functions(
        "#include <spawn.h>",
        r#"if (argc > 1) return use_gpu(0), allocate(atoi(argv[1]) * MIB), 0;
        pid_t child; extern char **environ; char command[999];
        expect_child_success(IN_CHILD(use_gpu(0); allocate(2 * MIB)));
        expect_child_success(IN_CHILD(execlp(argv[0], argv[0], "4", NULL)));
        if ((child = vfork()) == 0) _exit(execv(argv[0], (char *[]){argv[0], "6", NULL}));
        expect_child_success(child);
        CHECK(posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], "8", NULL}, environ)); expect_child_success(child);
        sprintf(command, "env sh -c 'exec %s 10'", argv[0]); CHECK(system(command));
        use_gpu(0); allocate(12 * MIB); expect_child_success(IN_CHILD());"#,
    );
    let out = Job::new(&machine, program.build(&machine)).finish().succeeded();
    let mut allocated: Vec<u64> =
        out.gpu_users().iter().map(|user| bytes(&user["devices"][0]["at_peak"]["allocations"]) / MIB).collect();
    allocated.sort_unstable();
    assert_eq!(allocated, [2, 4, 6, 8, 10, 12]);
}

#[test]
fn a_child_forked_while_other_threads_allocate_can_load_libraries() {
    let machine = Machine::default();
    let program = with_functions(
        "void *churn(void *_) { use_gpu(0); for (;;) CHECK(cuMemFreeAsync(allocate_async(MIB, 0), 0)); }",
        r#"pthread_create(&(pthread_t){0}, NULL, churn, NULL);
        for (int i = 0; i < 300; i++) expect_child_success(IN_CHILD(alarm(60); _exit(!dlopen("libm.so.6", RTLD_NOW))));
        _exit(0);"#,
    );
    Job::new(&machine, program.build(&machine)).finish().succeeded();
}

#[track_caller]
fn assert_escape_is_reported(job: Job) {
    let job = job.start();
    job.wait_for_report(|report| report["devices"][0]["peak_bytes"] == CONTEXT + GIB);
    let out = job.finish();
    assert!(out.status.success() && out.report["complete"] == false);
    assert!(out.device()["at_peak"]["allocations"].is_null() && out.peak() == CONTEXT + GIB);
    out.assert_says("out of the hook's sight");
}

#[test]
fn a_program_that_escapes_the_hook_is_never_a_confident_zero() {
    let machine = Machine::default();
    let program = source("use_gpu(0); allocate(GIB); wait_for_test();").build(&machine);
    assert_escape_is_reported(Job::new(&machine, "env").arg("-u").arg("LD_PRELOAD").arg(&program));
    assert_escape_is_reported(Job::shell(&machine, &format!("LD_PRELOAD= {}; true", program.display())));
    let deep =
        source(r#"((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND), "work"))(); wait_for_test();"#);
    assert_escape_is_reported(Job::new(&machine, deep.unlinked().build(&machine)).arg(plugin(&machine)));
}

#[test]
fn a_brief_program_with_no_hook_is_unknown() {
    let machine = Machine::default();
    let out = Job::new(&machine, "env").arg("-i").arg("/bin/true").finish();
    assert_eq!(out.report["complete"], false);
    out.assert_says("used a GPU is unknown");
}

#[test]
fn a_launcher_gets_the_order_that_works() {
    let machine = Machine::default();
    for (launcher, order) in [
        ("srun", "srun [OPTIONS] vramscope run"),
        ("docker", "IMAGE /vramscope run"),
        ("apptainer", "--nv IMAGE vramscope run"),
    ] {
        let out = Job::new(&machine, Program::new(launcher, "int main(void) {}").unlinked().build(&machine)).finish();
        assert_eq!(out.report["complete"], false);
        out.assert_says(order);
    }
}
