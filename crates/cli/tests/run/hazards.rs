//! What a program may lawfully do, and an interposer can turn into a hang, a crash or a wrong figure.
//!
//! A program that hangs is ended by its `alarm`.

use vramscope_fake_driver::{GIB, MIB, Machine, Program};

use crate::job::*;

/// `/proc/self` goes blank when the main thread ends, though the process goes on.
#[test]
fn the_main_thread_may_end_first() {
    let machine = Machine::default();
    let rest = r#"void *rest(void *zone) {
            while (status_bytes("VmSize")) usleep(1000);
            touch(50 * MIB); use_gpu(0); CUdeviceptr at = allocate(40 * GIB); ASSERT((CUdeviceptr)zone - at >= 40 * GIB);
            wait_for_test(); exit(0); }"#;
    let body = "pthread_create(&(pthread_t){0}, NULL, rest, map_at((24ul << 40) + GIB, MIB, MAP_FIXED_NOREPLACE));
        pthread_exit(NULL);";
    let job = Job::new(&machine, with_functions(rest, body).build(&machine)).flags(&["--slim"]).start();
    job.wait_for_report(|report| report["processes"][0]["devices"][0]["nvml_difference_bytes"] == 0);
    let out = job.finish().succeeded();
    assert!(out.host("peak_resident_bytes") >= 50 * MIB && out.report["host"]["exact"] == true);
    assert_eq!(out.device()["holders"][0]["stack"][1]["function"], "rest");
}

/// Allocators and runtimes do this. A library that starts before the hook has its handler run after the hook's.
#[test]
fn a_library_may_wait_in_its_fork_handler_for_a_thread_that_allocates() {
    let machine = Machine::default();
    let library = "#include <semaphore.h>
        sem_t forking, allocated;
        static void prepare(void) { sem_post(&forking); sem_wait(&allocated); }
        __attribute__((constructor)) static void start(void) {
            sem_init(&forking, 0, 0); sem_init(&allocated, 0, 0); pthread_atfork(prepare, NULL, NULL); }";
    let library = Program::new("libguarded.so", library).shared_library().unlinked().build(&machine);
    let worker = "#include <semaphore.h>
        extern sem_t forking, allocated;
        void *worker(void *_) { use_gpu(0); sem_wait(&forking);
            for (int i = 0; i < 100; i++) CHECK(cuMemFree_v2(allocate(GIB)));
            sem_post(&allocated); return NULL; }";
    let body =
        "alarm(40); pthread_create(&(pthread_t){0}, NULL, worker, NULL); expect_child_success(IN_CHILD(_exit(0)));";
    let program = with_functions(worker, body).arg(library).build(&machine);
    for flags in [&[][..], &["--slim"]] {
        Job::new(&machine, &program).flags(flags).finish().succeeded();
    }
}

/// As when Python code lists the loaded libraries, and waits there for the GIL.
#[test]
fn a_thread_may_wait_inside_the_linker_for_one_that_allocates() {
    let machine = Machine::default();
    let lister = "#include <link.h>
        pthread_barrier_t both;
        int visit(struct dl_phdr_info *module, size_t size, void *_) { pthread_barrier_wait(&both); pthread_barrier_wait(&both); return 1; }
        void *lister(void *_) { dl_iterate_phdr(visit, NULL); return NULL; }";
    let body = "alarm(40); use_gpu(0); CHECK(cuMemFree_v2(allocate(MIB))); pthread_barrier_init(&both, NULL, 2);
        pthread_create(&(pthread_t){0}, NULL, lister, NULL);
        pthread_barrier_wait(&both); allocate(GIB); pthread_barrier_wait(&both);";
    Job::new(&machine, with_functions(lister, body).build(&machine)).finish().succeeded();
}

/// The hook's own `malloc` stands for any instant at which a signal finds the thread inside the hook.
#[test]
fn a_signal_handler_may_free_memory_and_exit() {
    let machine = Machine::default();
    let functions = r#"void *__libc_malloc(size_t); CUdeviceptr held; volatile bool armed;
        void *malloc(size_t bytes) {
            Dl_info caller;
            if (armed && dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libvramscope")) armed = false, raise(SIGTERM);
            return __libc_malloc(bytes); }
        void clean_up(int number) { CHECK(cuMemFree_v2(held)); exit(0); }"#;
    let body = "alarm(40); use_gpu(0); held = allocate(GIB); CUdeviceptr other = allocate(GIB);
        signal(SIGTERM, clean_up); armed = true; cuMemFree_v2(other); return 9;";
    let out = Job::new(&machine, with_functions(functions, body).build(&machine)).finish();
    assert_eq!((out.status.code(), out.peak()), (Some(0), CONTEXT + 2 * GIB));
}

#[test]
fn a_mapping_call_is_no_cancellation_point() {
    let machine = Machine::default();
    let mapper = "void *mapper(void *n) { pthread_cancel(pthread_self());
        for (int i = 0; i < 5000; i++) munmap(map_at((30ul << 40) + (long)n * GIB, 64 * KIB, MAP_POPULATE), 64 * KIB);
        __atomic_add_fetch(&finished, 1, __ATOMIC_SEQ_CST); return NULL; }";
    let program =
        with_functions(&format!("int finished; {mapper}"), "alarm(40); in_threads(8, mapper); EXPECT(finished, 8);");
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
    for start in ["fork", "vfork"] {
        let body = format!(
            r#"pid_t collector = getppid(), child = {start}();
            if (child == 0) usleep(300000), kill(collector, SIGSTOP), execlp("true", "true", NULL);
            expect_child_success(child); kill(collector, SIGCONT);"#
        );
        assert_eq!(run(&[], &body).gpu_users().len(), 1);
    }
}

fn plugin(machine: &Machine, name: &str) -> std::path::PathBuf {
    let code = format!(
        "CUdeviceptr {name}(size_t bytes) {{ CUdeviceptr at; CHECK(cuMemAlloc_v2(&at, bytes)); return at; }}
        CUdeviceptr work(size_t bytes) {{ return {name}(bytes); }}"
    );
    Program::new(&format!("lib{name}.so"), &code).shared_library().build(machine)
}

#[test]
fn libraries_that_take_turns_at_one_address_keep_their_names_and_their_sites() {
    let machine = Machine::default();
    let body = r#"use_gpu(0); for (int i = 0; i < 400; i++) {
        void *plugin = dlopen(argv[1 + i % 2], RTLD_NOW); ((CUdeviceptr (*)(size_t))dlsym(plugin, "work"))((1 + i % 2) * 2 * MIB);
        EXPECT(dlclose(plugin), 0); ASSERT(!dlopen(argv[1 + i % 2], RTLD_NOW | RTLD_NOLOAD)); }"#;
    let job = Job::new(&machine, source(body).build(&machine));
    let out = job.arg(plugin(&machine, "first")).arg(plugin(&machine, "other")).finish().succeeded();
    let named = |name: &str| list(&out.device()["holders"]).iter().find(|holder| holder["frame"]["function"] == name);
    assert_eq!(["first", "other"].map(|name| bytes(&named(name).unwrap()["bytes"])), [400 * MIB, 800 * MIB]);
    let trace = vramscope_trace::read(std::fs::File::open(machine.path().join("job.trace")).unwrap()).unwrap();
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
    let body = "CHECK(cuMemFreeAsync(allocate_async(GIB, 0), 0)); CHECK(cuCtxSynchronize());
        map_physical(300 * MIB, &(CUmemGenericAllocationHandle){0});";
    assert_eq!(run(&["--limit", "1GiB", "--spill"], body).device()["peak_spilled_bytes"], 646 * MIB);
}
